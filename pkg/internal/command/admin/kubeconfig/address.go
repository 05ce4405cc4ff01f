package kubeconfig

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/install/chart"
)

// forwardedPort is not 6443, which a local cluster often has.
const forwardedPort = "16443"

// findAddress says where the hub is for someone outside the host.
func findAddress(ctx context.Context, host client.Reader, namespace string) (address string, forwarded bool, err error) {
	var service corev1.Service
	if err := host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: chart.APIServer}, &service); err != nil {
		return "", false, fmt.Errorf("finding the hub's address: %w; you can give it with --address", err)
	}
	switch service.Spec.Type {
	case corev1.ServiceTypeLoadBalancer:
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			if name := cmp.Or(ingress.Hostname, ingress.IP); name != "" {
				return urlOf(name, service.Spec.Ports[0].Port), false, nil
			}
		}
		return "", false, fmt.Errorf("the load balancer of the Service %s/%s has no address yet: wait for it, or give --address", namespace, service.Name)
	case corev1.ServiceTypeNodePort:
		// Any ready Node is enough, and a host can have thousands.
		var nodes corev1.NodeList
		if err := host.List(ctx, &nodes, client.Limit(100)); err != nil {
			return "", false, fmt.Errorf("finding a Node for the hub's NodePort: %w; you can give the address with --address", err)
		}
		if ip := nodeAddress(nodes.Items); ip != "" {
			return urlOf(ip, service.Spec.Ports[0].NodePort), false, nil
		}
		return "", false, errors.New("no ready Node has an address for the hub's NodePort: give --address")
	}
	return urlOf("127.0.0.1", forwardedPort), true, nil
}

func urlOf(host string, port any) string {
	return "https://" + net.JoinHostPort(host, fmt.Sprint(port))
}

// nodeAddress returns the address of a ready Node, and prefers an external one.
func nodeAddress(nodes []corev1.Node) string {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		for _, node := range nodes {
			ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
			for _, address := range node.Status.Addresses {
				if ready && address.Type == kind {
					return address.Address
				}
			}
		}
	}
	return ""
}

// serverName returns a TLS server name that the hub's certificate always has, so that any address works. It returns none if the address is
// one of the extra names, because a proxy in front of the hub may route by that name.
func serverName(address string, extraNames []string) string {
	parsed, err := url.Parse(address)
	if err == nil && (slices.Contains(extraNames, parsed.Hostname()) || (&x509.Certificate{DNSNames: extraNames}).VerifyHostname(parsed.Hostname()) == nil) {
		return ""
	}
	return chart.APIServer
}
