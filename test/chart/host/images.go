//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	repository = "ghcr.io/navarch-io/navarch"
	pauseImage = "registry.k8s.io/pause:3.10"
)

// standIns take the place of the makers' images, under their names and with their programs in /usr/local/bin.
// Like those they run as root and have no shell. They have no entry point, as the makers' differ from release to release.
var standIns = map[string][]string{
	"gcr.io/etcd-development/etcd:v3.6.17":            {"etcd", "etcdctl", "etcdutl"},
	"registry.k8s.io/kube-apiserver:v1.34.3":          {"kube-apiserver"},
	"registry.k8s.io/kube-controller-manager:v1.34.3": {"kube-controller-manager"},
}

var appVersion = regexp.MustCompile(`(?m)^appVersion: *"?([\w.-]+)`)

func (h host) buildCLI(ctx context.Context) error {
	_, err := output(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", h.path("bin", "navarch"), "./cmd/navarch")
	return err
}

// load makes the image with the code that makes a release's.
func (h host) load(ctx context.Context, tag string) error {
	if h.pid() == 0 {
		return fmt.Errorf("no host runs in %s: start one with `make chart-host`", h)
	}
	if tag == "" {
		chart, err := os.ReadFile("charts/navarch/Chart.yaml")
		match := appVersion.FindSubmatch(chart)
		if match == nil {
			return errors.Join(errors.New("finding the chart's appVersion, which is the image's tag"), err)
		}
		tag = string(match[1])
	}
	if err := h.buildCLI(ctx); err != nil {
		return err
	}
	archive := h.path("navarch-" + tag + ".tar")
	defer os.Remove(archive)
	_, err := output(ctx, "bin/dist", "-quick", "-platforms=linux/"+runtime.GOARCH, "-repository="+repository, "-version="+tag, "image", archive)
	if err != nil {
		return err
	}
	if _, err := output(ctx, "ctr", "--address="+h.socket(), "--namespace=k8s.io", "images", "import", archive); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Loaded %s:%s\n", repository, tag)
	return nil
}

func (h host) loadStandIns(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return exec.CommandContext(ctx, "ctr", "version").Run() == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for containerd: %w", err)
	}
	errs := []error{h.loadPrograms(ctx, pauseImage, []string{"/usr/local/bin/host", "pause"}, "host")}
	for name, programs := range standIns {
		errs = append(errs, h.loadPrograms(ctx, name, nil, programs...))
	}
	return errors.Join(errs...)
}

type file struct {
	tar.Header
	data []byte
}

// loadPrograms imports an image of one layer, in the format of `docker save`.
func (h host) loadPrograms(ctx context.Context, name string, entrypoint []string, programs ...string) error {
	files := []file{{Header: tar.Header{Name: "tmp/", Mode: 0o1777}}}
	for _, program := range programs {
		data, err := os.ReadFile(h.path("bin", program))
		if err != nil {
			return err
		}
		header := tar.Header{Name: "usr/local/bin/" + program, Mode: 0o755}
		if program == "kube-apiserver" {
			header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": bindCapability()}
		}
		loader, err := loaderOf(data)
		if err != nil {
			return fmt.Errorf("reading %s: %w", program, err)
		}
		files = append(append(files, loader...), file{header, data})
	}
	layer, layerErr := pack(files...)
	config, configErr := json.Marshal(map[string]any{
		"os": "linux", "architecture": runtime.GOARCH,
		"config": map[string]any{"Entrypoint": entrypoint, "Env": []string{"PATH=/usr/local/bin"}},
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	manifest := fmt.Appendf(nil, `[{"RepoTags": [%q], "Config": "config", "Layers": ["layer"]}]`, name)
	archive, archiveErr := pack(file{tar.Header{Name: "manifest.json"}, manifest}, file{tar.Header{Name: "config"}, config}, file{tar.Header{Name: "layer"}, layer})
	if err := errors.Join(layerErr, configErr, archiveErr); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "ctr", "images", "import", "-")
	command.Stdin = bytes.NewReader(archive)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("importing %s: %w\n%s", name, err, out)
	}
	return nil
}

// loaderOf returns the dynamic loader that a program names, if any. conda-forge's need one, though no library.
func loaderOf(program []byte) ([]file, error) {
	parsed, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_INTERP {
			path := string(bytes.TrimRight(program[segment.Off:][:segment.Filesz], "\x00"))
			data, err := os.ReadFile(path)
			return []file{{tar.Header{Name: path[1:], Mode: 0o755}, data}}, err
		}
	}
	return nil, nil
}

// bindCapability is what `setcap cap_net_bind_service=+ep` writes. The kernel will not run
// such a program in a container that has dropped the capability.
func bindCapability() string {
	const revision2, effective, netBindService = 0x02000000, 1, 10
	value := make([]byte, 20)
	binary.LittleEndian.PutUint32(value, revision2|effective)
	binary.LittleEndian.PutUint32(value[4:], 1<<netBindService)
	return string(value)
}

func pack(files ...file) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, f := range files {
		f.Size = int64(len(f.data))
		if err := archive.WriteHeader(&f.Header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
