package command

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

// Source is an object and the file that it came from.
type Source struct {
	*unstructured.Unstructured
	File string
}

// ReadFiles reads the same paths as kubectl's -f: a file, a folder of manifests, or "-" for standard input. It fails if they hold more
// objects than limit.
func ReadFiles(paths []string, recursive bool, stdin io.Reader, limit int) ([]Source, error) {
	var all []Source
	add := func(name string, file io.Reader) error {
		objects, err := manifest.Read(file)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range objects {
			all = append(all, Source{object, name})
		}
		if len(all) > limit {
			return fmt.Errorf("the files hold over %d objects: split them across several runs", limit)
		}
		return nil
	}
	for _, path := range paths {
		var err error
		switch {
		case path == "-":
			err = add("standard input", stdin)
		case strings.Contains(path, "://"):
			err = fmt.Errorf("%s is a URL: download it, or pipe it to -f -", path)
		default:
			err = eachFile(path, recursive, add)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(paths) > 0 && len(all) == 0 {
		return nil, fmt.Errorf("%s holds no objects: name YAML or JSON manifests, with -R for subfolders", strings.Join(paths, ", "))
	}
	return all, nil
}

func eachFile(root string, recursive bool, use func(name string, file io.Reader) error) error {
	open := func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w; check -f", err)
		}
		defer file.Close()
		return use(path, file)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return open(root)
	}
	// The separator makes the walk follow a link to a folder.
	root += string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && !recursive:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			return nil
		}
		return open(path)
	})
}
