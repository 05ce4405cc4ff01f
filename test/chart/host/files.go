//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

//go:embed settings
var settings embed.FS

const (
	podRange = "10.244.0.0/24"
	// volumeCount is how many claims can be bound in the host's life: a volume is not used twice.
	volumeCount = 100
)

func (h host) write(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(h.path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(h.path(name), []byte(content), 0o600)
}

func (h host) writeFiles(context.Context) error {
	var volumes []string
	for i := range volumeCount {
		volumes = append(volumes, fmt.Sprintf("volume-%02d", i))
		// As on a fresh disk, the folder is root's and is not empty.
		if err := os.MkdirAll(h.path("volumes", volumes[i], "lost+found"), 0o755); err != nil {
			return err
		}
	}
	templates, err := template.ParseFS(settings, "settings/*")
	if err != nil {
		return err
	}
	values := map[string]any{"Dir": h, "Socket": h.socket(), "Node": nodeName, "NodeIP": nodeIP, "PodRange": podRange, "Pause": pauseImage, "Volumes": volumes}
	for _, t := range templates.Templates() {
		var text strings.Builder
		if err := t.Execute(&text, values); err != nil {
			return err
		}
		name := t.Name()
		if filepath.Ext(name) == ".conflist" { // containerd watches its whole folder.
			name = filepath.Join("cni", name)
		}
		if err := h.write(name, text.String()); err != nil {
			return err
		}
	}
	return h.writeCredentials()
}

func (h host) writeCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeIP, []net.IP{net.IPv4(10, 96, 0, 1)}, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	token := rand.Text()
	files := map[string][]byte{"server.crt": certificate, "server.key": key, "tokens.csv": []byte(token + ",admin,admin,system:masters\n")}
	config := clientcmdapi.NewConfig()
	config.CurrentContext, config.AuthInfos["admin"] = "host", &clientcmdapi.AuthInfo{Token: token}
	for name, port := range ports {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: fmt.Sprintf("https://%s:%d", nodeIP, port), CertificateAuthorityData: certificate}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: "admin"}
		if files[name+".key"], err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
			return err
		}
	}
	files["kubeconfig"], err = clientcmd.Write(*config)
	if err != nil {
		return err
	}
	// The Node's programs have a copy, so that specs may change theirs.
	files["node.kubeconfig"] = files["kubeconfig"]
	for name, data := range files {
		if err := h.write(name, string(data)); err != nil {
			return err
		}
	}
	return nil
}
