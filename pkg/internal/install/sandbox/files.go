package sandbox

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

//go:embed stages.yaml
var stages []byte

const certificateLifetime = 5 * 365 * 24 * time.Hour

// writeFiles writes the keys, kubeconfigs and settings that the planned processes read.
func (s *Sandbox) writeFiles() error {
	authority, err := pki.NewAuthority("navarch-sandbox")
	if err != nil {
		return err
	}
	serving, servingErr := authority.Issue(pki.Request{User: "sandbox", Hosts: []string{loopback, "localhost"}, Lifetime: certificateLifetime})
	admin, adminErr := authority.Issue(pki.Request{User: "admin", Groups: []string{"system:masters"}, Lifetime: certificateLifetime})
	if err := errors.Join(servingErr, adminErr); err != nil {
		return err
	}
	files := map[string][]byte{"pki/ca.crt": authority.Cert, "pki/ca.key": authority.Key, "pki/server.crt": serving.Cert, "pki/server.key": serving.Key}

	config := clientcmdapi.NewConfig()
	config.AuthInfos["admin"] = &clientcmdapi.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}
	clusters := append([]string{HubPart}, s.MemberNames()...)
	for _, name := range clusters {
		part, _ := s.Part(name)
		config.Clusters[name] = &clientcmdapi.Cluster{Server: part.URL, CertificateAuthorityData: authority.Cert}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: "admin"}
	}
	// Each cluster's programs get their own kubeconfig, so that the user can switch contexts in the main one.
	for _, name := range clusters {
		config.CurrentContext = name
		files[name+"/kubeconfig"], err = clientcmd.Write(*config)
		if err != nil {
			return err
		}
		if slices.Contains(s.Pull, name) {
			files[Agent(name)+"/"+name+".kubeconfig"] = files[name+"/kubeconfig"]
		}
		files[name+"/sa.key"], err = keyutil.MakeEllipticPrivateKeyPEM()
		if err != nil {
			return err
		}
		if name != HubPart && !s.Bare {
			files[name+"/stages.yaml"] = stages
		}
	}
	files["kubeconfig"] = files[HubPart+"/kubeconfig"]

	for name, data := range files {
		if err := os.MkdirAll(filepath.Dir(s.Path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(s.Path(name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
