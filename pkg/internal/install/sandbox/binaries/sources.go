package binaries

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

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
