package interpreter

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NodePorts are a Service's node ports. A key is a port and its protocol, such as 80/TCP, or healthCheckNodePort.
type NodePorts map[string]int64

const healthCheckPort = "healthCheckNodePort"

// eachNodePort visits the fields that can hold a node port, given the Service's type. parent[field] may be unset.
func eachNodePort(service *unstructured.Unstructured, visit func(key string, parent map[string]any, field string)) {
	spec := at[map[string]any](service.Object, "spec")
	balanced := spec["type"] == string(corev1.ServiceTypeLoadBalancer)
	if kindOf(service) != Service || !balanced && spec["type"] != string(corev1.ServiceTypeNodePort) {
		return
	}
	if balanced && spec["externalTrafficPolicy"] == string(corev1.ServiceExternalTrafficPolicyLocal) {
		visit(healthCheckPort, spec, healthCheckPort)
	}
	for _, port := range items(spec, "ports") {
		visit(fmt.Sprintf("%v/%v", port["port"], port["protocol"]), port, "nodePort")
	}
}

// NodePortsOf is empty for an object that is no Service.
func NodePortsOf(service *unstructured.Unstructured) NodePorts {
	ports := NodePorts{}
	eachNodePort(service, func(key string, parent map[string]any, field string) {
		if number := at[int64](parent, field); number != 0 {
			ports[key] = number
		}
	})
	return ports
}

// LackingIn returns those of the ports for which a Service has a place, and no number of its own.
func (p NodePorts) LackingIn(service *unstructured.Unstructured) NodePorts {
	lacking := NodePorts{}
	eachNodePort(service, func(key string, parent map[string]any, field string) {
		if p[key] != 0 && at[int64](parent, field) == 0 {
			lacking[key] = p[key]
		}
	})
	return lacking
}

// OfferedTo is LackingIn. But a Service that allocates no ports any more only keeps those that it was offered before, as on one cluster.
func (p NodePorts) OfferedTo(service *unstructured.Unstructured, before NodePorts) NodePorts {
	offered := p.LackingIn(service)
	if at[any](service.Object, "spec", "allocateLoadBalancerNodePorts") == false {
		maps.DeleteFunc(offered, func(key string, _ int64) bool { return key != healthCheckPort && before[key] == 0 })
	}
	return offered
}

// GiveTo sets the ports that a Service is lacking.
func (p NodePorts) GiveTo(service *unstructured.Unstructured) {
	lacking := p.LackingIn(service)
	eachNodePort(service, func(key string, parent map[string]any, field string) {
		if number, lacks := lacking[key]; lacks {
			parent[field] = number
		}
	})
}
