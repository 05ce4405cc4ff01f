package main

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const versionVariable = "github.com/navarch-io/navarch/pkg/internal/kube/version.stamped"

var (
	validTag = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	semantic = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
)

type platform struct{ os, arch string }

func parsePlatforms(list string) (platforms []platform, err error) {
	for _, name := range slices.Compact(slices.Sorted(strings.FieldsSeq(list))) {
		system, arch, _ := strings.Cut(name, "/")
		if (system != "linux" && system != "darwin") || arch == "" {
			return nil, fmt.Errorf("the platform %q is neither linux/ARCH nor darwin/ARCH", name)
		}
		platforms = append(platforms, platform{system, arch})
	}
	return platforms, nil
}

// release is one version, built for some platforms.
type release struct {
	version, repository, helm string
	platforms                 []platform
	quick                     bool
}

// all writes the checksums last, so a folder that has them is whole.
func (r *release) all(ctx context.Context, dir string) error {
	sums := filepath.Join(dir, "SHA256SUMS")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(sums); err != nil {
		return err
	}
	// The charts are packaged first, because a failure there shows within a second.
	err := execute(exec.CommandContext(ctx, r.helm, "package", "charts/navarch", "charts/navarch-agent", "--destination", dir,
		"--version", chartVersion(r.version), "--app-version", r.version))
	if err != nil {
		return err
	}
	image := "navarch-image-" + r.version + ".tar"
	if err := r.writeImage(ctx, filepath.Join(dir, image)); err != nil {
		return err
	}
	made := []string{"navarch-" + chartVersion(r.version) + ".tgz", "navarch-agent-" + chartVersion(r.version) + ".tgz", image}
	for _, p := range r.platforms {
		name := fmt.Sprintf("navarch-%s-%s-%s.tar.gz", r.version, p.os, p.arch)
		if err := r.writeCLI(ctx, p, filepath.Join(dir, name)); err != nil {
			return err
		}
		made = append(made, name)
	}

	var list []byte
	for _, name := range slices.Sorted(slices.Values(made)) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), name)
	}
	fmt.Print(string(list))
	return os.WriteFile(sums, list, 0o644)
}

// chartVersion makes a semantic version, which Helm insists on, of what `git describe` says.
func chartVersion(version string) string {
	if semantic.MatchString(version) {
		return strings.TrimPrefix(version, "v")
	}
	// The letter keeps a commit's ID that is all digits from being read as a number.
	return "0.0.0-g" + strings.NewReplacer("_", "-", ".", "-").Replace(version)
}

func (r *release) writeCLI(ctx context.Context, p platform, path string) error {
	program, err := r.build(ctx, p, "navarch")
	if err != nil {
		return err
	}
	archive, err := tarGzip(gzip.DefaultCompression, entry{name: "navarch", mode: 0o755, data: program}, entry{name: "kubectl-navarch", mode: 0o777, link: "navarch"})
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o644)
}

// build returns a static program. Unless the build is a quick one, it does not depend on the machine or the time.
func (r *release) build(ctx context.Context, p platform, program string) ([]byte, error) {
	// Kept between runs, so that Go links a program only when it has changed.
	path := filepath.Join("bin", p.os+"-"+p.arch, program)
	fmt.Fprintf(os.Stderr, "Building %s %s for %s/%s\n", program, r.version, p.os, p.arch)
	command := exec.CommandContext(ctx, "go", "build", fmt.Sprintf("-trimpath=%t", !r.quick), "-buildvcs=false",
		"-ldflags", "-s -w -X "+versionVariable+"="+r.version, "-o", path, "./cmd/"+program)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	if err := execute(command); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func execute(command *exec.Cmd) error {
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, out)
	}
	return nil
}
