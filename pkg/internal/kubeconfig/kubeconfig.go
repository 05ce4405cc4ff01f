// Package kubeconfig reads kubeconfigs as client-go does, but names what is wrong with one and never takes another server in its place.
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

// Load reads a context, or with none the current one. Only with no path does it look where kubectl does, and then for the Pod's account.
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

// Check finds a name that a context, or the current one, uses and the kubeconfig lacks. The loader would blame something else, or go on with no user.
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
