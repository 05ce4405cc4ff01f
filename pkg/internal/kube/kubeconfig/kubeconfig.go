// Package kubeconfig reads and writes kubeconfigs. It reads them as client-go does, but says exactly what is wrong with one, and never
// falls back to another server.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Load reads a context, or the current one if context is empty. If path is empty, it looks where kubectl does, and then tries the Pod's
// ServiceAccount.
func Load(path, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	raw, err := rules.Load()
	if err != nil {
		return nil, err
	}
	if err := Check(*raw, context, clientcmdapi.Context{}); err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	var loader clientcmd.ClientConfig = clientcmd.NewNonInteractiveClientConfig(*raw, context, overrides, rules)
	if path == "" {
		loader = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	}
	config, err := loader.ClientConfig()
	return config, Explain(err)
}

// Check fails if a context is missing, or names a cluster or user that is missing. The loader would report a misleading error, or continue
// with no user.
func Check(config clientcmdapi.Config, name string, override clientcmdapi.Context) error {
	name = cmp.Or(name, config.CurrentContext)
	if name == "" {
		return nil
	}
	chosen := config.Contexts[name]
	if chosen == nil {
		return fmt.Errorf("it has no context %q", name)
	}
	if cluster := cmp.Or(override.Cluster, chosen.Cluster); cluster != "" && config.Clusters[cluster] == nil {
		return fmt.Errorf("it has no cluster %q, which the context %q needs", cluster, name)
	}
	if user := cmp.Or(override.AuthInfo, chosen.AuthInfo); user != "" && config.AuthInfos[user] == nil {
		return fmt.Errorf("it has no user %q, which the context %q needs", user, name)
	}
	return nil
}

// Explain replaces the loader's advice to set a variable that nothing reads.
func Explain(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("it names no server, or has no current context")
	}
	return err
}

// WriteFile replaces a kubeconfig in one step, so that a reader never sees half of it.
// Only its owner can read the new file, whatever the mode of the old one was.
func WriteFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".kubeconfig-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
