package kubeconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
)

// checkReplaceable allows a kubeconfig to be renewed in place, but stops a mistake such as --out ~/.kube/config from overwriting another
// file.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	if info.Mode().IsRegular() {
		old, err := clientcmd.LoadFromFile(path)
		if info.Size() == 0 || err == nil && len(old.Clusters) == 1 && len(old.AuthInfos) == 1 && old.Clusters[clusterName] != nil {
			return nil
		}
	}
	return fmt.Errorf("%s exists, and is not a file that this command wrote: choose another --out", path)
}

func write(config *clientcmdapi.Config, o options, stdout io.Writer) error {
	data, err := clientcmd.Write(*config)
	if err == nil && o.format == "json" {
		data, err = yaml.YAMLToJSON(data)
		data = append(data, '\n')
	}
	if err != nil {
		return err
	}
	if o.out == "" {
		_, err := stdout.Write(data)
		return err
	}
	if err := kubeconfig.WriteFile(o.out, data); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}
