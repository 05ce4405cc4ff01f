// Package binaries finds or fetches the Kubernetes programs that a sandbox runs.
package binaries

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// KubernetesVersion is the release that the sandbox runs unless told otherwise.
const KubernetesVersion = "1.34.3"

const etcdVersion = "3.6.17"

// DirVariable names a folder whose programs are used as they are, before any other source.
const DirVariable = "NAVARCH_PROGRAMS"

// goModule is a program that can be built from source, which Go checks against its checksum database.
type goModule struct {
	pkg, version string
	// conda names a package of conda-forge's that saves the build.
	conda string
}

var goModules = map[string]goModule{
	"coredns": {"github.com/coredns/coredns", "1.8.4", "coredns"},
	"etcd":    {"go.etcd.io/etcd/server/v3", etcdVersion, ""},
	"etcdctl": {"go.etcd.io/etcd/etcdctl/v3", etcdVersion, ""},
	"etcdutl": {"go.etcd.io/etcd/etcdutl/v3", etcdVersion, ""},
	"helm":    {"helm.sh/helm/v4/cmd/helm", "4.2.0", "kubernetes-helm"},
	"kwok":    {"sigs.k8s.io/kwok/cmd/kwok", "0.8.0", ""},
}

var (
	controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
	// nodePrograms are made for Linux only.
	nodePrograms = []string{"kubelet", "kube-proxy"}
)

// Names lists the programs that a Finder can get.
func Names() []string {
	return slices.Concat(controlPlane, nodePrograms, slices.Sorted(maps.Keys(goModules)))
}

// Finder looks in Dir, on PATH and in Cache, and then fetches into Cache.
type Finder struct {
	Dir, Cache string
	// Kubernetes is the release of the kube-* programs and kubectl.
	Kubernetes string
	// Releases is the URL under which Kubernetes' makers publish their programs.
	Releases string
	// Progress is called before each slow step.
	Progress func(step string)
}

// NewFinder returns a Finder with the user's settings.
func NewFinder(kubernetes string, progress func(string)) (*Finder, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("finding a cache folder: %w; set XDG_CACHE_HOME", err)
	}
	return &Finder{
		Dir:        os.Getenv(DirVariable),
		Cache:      filepath.Join(cache, "navarch", "programs"),
		Kubernetes: strings.TrimPrefix(kubernetes, "v"),
		Releases:   "https://dl.k8s.io/release",
		Progress:   progress,
	}, nil
}

// Find returns the absolute path of a program.
func (f *Finder) Find(ctx context.Context, name string) (string, error) {
	if f.Dir != "" {
		if path, err := exec.LookPath(filepath.Join(f.Dir, name)); err == nil {
			return filepath.Abs(path)
		}
	}
	family, version := "kubernetes", f.Kubernetes
	if module, fromSource := goModules[name]; fromSource {
		family, version = name, module.version
	}
	if path, err := exec.LookPath(name); err == nil && sameMinor(ctx, path, version) {
		return path, nil
	}
	path := filepath.Join(f.Cache, family+"-"+version, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Programs are renamed into place, so an interrupted fetch never leaves a partial file that would be used.
	scratch, err := os.MkdirTemp(f.Cache, "fetch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := f.fetch(ctx, name, scratch, path); err != nil {
		return "", fmt.Errorf("getting %s %s: %w\nput it on PATH, or in a folder named by %s", name, version, err, DirVariable)
	}
	return path, nil
}

// fetch tries conda-forge first. If that fails, it builds the program or downloads it from Kubernetes' makers.
func (f *Finder) fetch(ctx context.Context, name, scratch, path string) error {
	module, fromSource := goModules[name]
	title, names, packages := "Kubernetes "+f.Kubernetes, controlPlane, []string{"kubernetes-server=" + f.Kubernetes, "kubernetes-client=" + f.Kubernetes}
	if fromSource {
		title, names, packages = name+" "+module.version, []string{name}, []string{module.conda + "=" + module.version}
	} else if slices.Contains(nodePrograms, name) {
		names = nodePrograms
	}
	var condaErr, err error
	if _, missing := exec.LookPath("micromamba"); missing == nil && (!fromSource || module.conda != "") {
		f.Progress("Installing " + title + " from conda-forge (once)")
		if condaErr = installFromConda(ctx, scratch, filepath.Dir(path), names, packages...); condaErr == nil {
			return nil
		}
	}
	if fromSource {
		f.Progress("Building " + title + " (once, about a minute)")
		err = build(ctx, module.pkg, module.version, scratch, path)
	} else {
		f.Progress(fmt.Sprintf("Downloading %s %s (once)", name, f.Kubernetes))
		err = download(ctx, f.Releases, f.Kubernetes, scratch, path)
	}
	if err != nil {
		return errors.Join(condaErr, err)
	}
	return nil
}

// sameMinor keeps a stray program of another release from being used just because it is on PATH.
func sameMinor(ctx context.Context, path, version string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	args := []string{"--version"}
	switch filepath.Base(path) {
	case "kubectl":
		args = []string{"version", "--client"}
	case "etcdctl", "etcdutl":
		args = []string{"version"}
	case "helm":
		args = []string{"version", "--template=helm {{.Version}}"}
	}
	out, err := exec.CommandContext(ctx, path, args...).Output()
	firstLine, _, _ := strings.Cut(string(out), "\n")
	minor := version[:strings.LastIndex(version, ".")+1]
	return err == nil && (strings.Contains(firstLine, " v"+minor) || strings.Contains(firstLine, " "+minor))
}

// build uses a scratch module because `go install` refuses modules with replace directives, as etcd's has.
func build(ctx context.Context, pkg, version, scratch, path string) error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("it is built from source, and Go is not installed")
	}
	built := filepath.Join(scratch, "program")
	for _, args := range [][]string{{"mod", "init", "scratch"}, {"get", pkg + "@v" + version}, {"build", "-o", built, pkg}} {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir = scratch
		command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		if err := run(command); err != nil {
			return err
		}
	}
	return os.Rename(built, path)
}

// installFromConda moves the named programs of some packages into dir.
func installFromConda(ctx context.Context, scratch, dir string, names []string, packages ...string) error {
	prefix := filepath.Join(scratch, "env")
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if err := run(exec.CommandContext(ctx, "micromamba", append(args, packages...)...)); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func run(command *exec.Cmd) error {
	out, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command.Args, " "), err, bytes.TrimSpace(out[max(0, len(out)-1500):]))
	}
	return nil
}

// download checks the program against the SHA-256 that its makers publish beside it.
func download(ctx context.Context, releases, version, scratch, path string) error {
	url := fmt.Sprintf("%s/v%s/bin/%s/%s/%s", releases, version, runtime.GOOS, runtime.GOARCH, filepath.Base(path))
	var published strings.Builder
	if err := get(ctx, url+".sha256", &published, 1<<10); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(scratch, "program"), os.O_CREATE|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(get(ctx, url, io.MultiWriter(file, hash), 1<<30), file.Close()); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, not the published %q", url, got, want)
	}
	return os.Rename(file.Name(), path)
}

func get(ctx context.Context, url string, into io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(into, io.LimitReader(response.Body, limit))
	return err
}
