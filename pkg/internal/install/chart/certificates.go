package chart

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

// managerUser is who the manager is on a dedicated hub.
const managerUser = "navarch:manager"

// Issued names the Secrets that are derived from the Keys. Each is mounted by the component of the same name.
var Issued = []string{Etcd, APIServer, ControllerManager}

// release is where a release runs.
type release struct {
	Settings
	namespace string
	// etcd is nil if the chart runs none.
	apiServer, etcd *corev1.Service
}

// bundle describes the files that one component needs.
type bundle struct {
	name   string
	copied Keys
	leaves []leaf
}

// leaf describes the files NAME.crt and NAME.key.
type leaf struct {
	name, authority string
	pki.Request
}

// bundles lists the files of each component. Only kube-controller-manager gets an authority's key, because it signs certificate requests.
func (s release) bundles(keys Keys) ([]bundle, error) {
	encryption, err := keys.encryptionConfig()
	if err != nil {
		return nil, err
	}
	request := func(user string, hosts ...string) pki.Request {
		return pki.Request{User: user, Hosts: hosts, Lifetime: s.Lifetime.Duration}
	}
	ca, etcd := keys.pair(hubCA), keys.pair(etcdCA)
	api := bundle{
		name:   APIServer,
		copied: Keys{"ca.crt": ca.Cert, accountKey: keys[accountKey], "encryption.json": encryption},
		leaves: []leaf{{"tls", hubCA, request(APIServer, slices.Concat(s.hosts(s.apiServer), s.ExtraNames)...)}},
	}
	var all []bundle
	if s.etcd != nil {
		hosts := s.hosts(s.etcd)
		// The certificate always names three members, so that a failed upgrade between one and three members cuts none of them off.
		for i := range 3 {
			hosts = append(hosts, fmt.Sprintf("%s-%d.%[1]s-peers.%[3]s.svc", Etcd, i, s.namespace))
		}
		all = append(all, bundle{name: Etcd, copied: Keys{"ca.crt": etcd.Cert}, leaves: []leaf{{"tls", etcdCA, request(Etcd, hosts...)}}})
		api.copied["etcd-ca.crt"] = etcd.Cert
		api.leaves = append(api.leaves, leaf{"etcd", etcdCA, request(APIServer)})
	}
	return append(all, api,
		bundle{
			name:   ControllerManager,
			copied: Keys{"ca.crt": ca.Cert, "ca.key": ca.Key, accountKey: keys[accountKey]},
			leaves: []leaf{{"tls", hubCA, request("system:kube-controller-manager")}},
		},
		bundle{name: Manager, copied: Keys{"ca.crt": ca.Cert}, leaves: []leaf{{"tls", hubCA, request(managerUser)}}},
	), nil
}

// hosts include a Service's addresses, by which the components find each other without cluster DNS.
func (s release) hosts(service *corev1.Service) []string {
	local := service.Name + "." + s.namespace
	hosts := slices.Concat([]string{service.Name, local, local + ".svc", "localhost", "127.0.0.1"}, service.Spec.ClusterIPs, service.Spec.ExternalIPs)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		hosts = append(hosts, ingress.IP, ingress.Hostname)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

// files makes the bundle's files, keeping each certificate in held that is still right.
func (b bundle) files(keys, held Keys, now time.Time) (Keys, error) {
	files := maps.Clone(b.copied)
	for _, leaf := range b.leaves {
		authority, err := keys.authority(leaf.authority)
		pair := held.pair(leaf.name)
		if err == nil && !authority.Satisfies(pair, leaf.Request, now) {
			pair, err = authority.IssueAt(leaf.Request, now)
		}
		if err != nil {
			return nil, err
		}
		files.set(leaf.name, pair)
	}
	return files, nil
}
