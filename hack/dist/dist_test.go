package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestDist(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Dist")
}

// unpack writes an archive's files and links to a new folder.
func unpack(archive io.Reader) string {
	GinkgoHelper()
	dir, reader := GinkgoT().TempDir(), tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		Expect(err).NotTo(HaveOccurred())
		path := filepath.Join(dir, header.Name)
		Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
		switch header.Typeflag {
		case tar.TypeSymlink:
			Expect(os.Symlink(header.Linkname, path)).To(Succeed())
		case tar.TypeReg:
			Expect(os.WriteFile(path, must(io.ReadAll(reader)), os.FileMode(header.Mode))).To(Succeed())
		}
	}
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func open(path string) io.Reader { return bytes.NewReader(must(os.ReadFile(path))) }

// The specs release the real chart, with programs that only print their version: the real ones take minutes to build.
var _ = Describe("A release", func() {
	const version = "v1.2.3-rc.1"
	var r *release
	BeforeEach(func() {
		tree := GinkgoT().TempDir()
		Expect(os.CopyFS(filepath.Join(tree, "charts"), os.DirFS("../../charts"))).To(Succeed())
		for path, content := range map[string]string{
			"go.mod":                               "module github.com/navarch-io/navarch",
			"pkg/internal/kube/version/version.go": `package version; var stamped string; func Print() { print(stamped) }`,
			"pkg/cli/cli.go":                       `package cli; import "github.com/navarch-io/navarch/pkg/internal/kube/version"; func Run() { version.Print() }`,
			"cmd/navarch/main.go":                  `package main; import "github.com/navarch-io/navarch/pkg/cli"; func main() { cli.Run() }`,
			"cmd/navarch-manager/main.go":          `package main; import "github.com/navarch-io/navarch/pkg/cli"; func main() { print("manager "); cli.Run() }`,
		} {
			Expect(os.MkdirAll(filepath.Dir(filepath.Join(tree, path)), 0o755)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(tree, path), []byte(content), 0o644)).To(Succeed())
		}
		GinkgoT().Chdir(tree)
		r = &release{
			version: version, repository: "example.com/navarch", helm: cmp.Or(os.Getenv("HELM"), "helm"),
			platforms: must(parsePlatforms(cmp.Or(os.Getenv("PLATFORMS"), "linux/"+runtime.GOARCH))),
		}
	})
	output := func(ctx context.Context, program string, args ...string) string {
		return string(must(exec.CommandContext(ctx, program, args...).CombinedOutput()))
	}
	archived := func(path string) v1.ImageIndex {
		outer := must(layout.ImageIndexFromPath(unpack(open(path))))
		entry := must(outer.IndexManifest()).Manifests[0]
		Expect(entry.Annotations).To(HaveKeyWithValue("io.containerd.image.name", "example.com/navarch:"+version))
		return must(outer.ImageIndex(entry.Digest))
	}

	It("has the CLI, the image and the charts, each with its version and checksum", func(ctx SpecContext) {
		Expect(r.all(ctx, "dist")).To(Succeed())
		files, linux := []string{"navarch-1.2.3-rc.1.tgz", "navarch-agent-1.2.3-rc.1.tgz", "navarch-image-v1.2.3-rc.1.tar"}, []any{}
		for _, p := range r.platforms {
			files = append(files, "navarch-v1.2.3-rc.1-"+p.os+"-"+p.arch+".tar.gz")
			if p.os == "linux" {
				linux = append(linux, HaveField("Platform.String()", "linux/"+p.arch))
			}
		}
		var sums string
		for _, file := range files {
			sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile("dist/"+file))), file)
		}
		Expect(os.ReadFile("dist/SHA256SUMS")).To(BeEquivalentTo(sums))

		for _, p := range r.platforms {
			cli := unpack(must(gzip.NewReader(open(fmt.Sprintf("dist/navarch-%s-%s-%s.tar.gz", version, p.os, p.arch)))))
			Expect(output(ctx, "go", "version", "-m", cli+"/navarch")).To(And(ContainSubstring("GOOS="+p.os), ContainSubstring("GOARCH="+p.arch), ContainSubstring("CGO_ENABLED=0")))
			if p == (platform{runtime.GOOS, runtime.GOARCH}) {
				Expect(output(ctx, cli+"/kubectl-navarch")).To(Equal(version))
			}
		}
		Expect(output(ctx, r.helm, "template", "dist/navarch-1.2.3-rc.1.tgz")).To(ContainSubstring("/navarch:" + version))
		Expect(output(ctx, r.helm, "template", "dist/navarch-agent-1.2.3-rc.1.tgz", "--set=clusterName=edge,hub.kubeconfigSecret=hub")).To(ContainSubstring("/navarch:" + version))

		index := archived("dist/navarch-image-" + version + ".tar")
		Expect(validate.Index(index)).To(Succeed())
		images := must(index.IndexManifest()).Manifests
		Expect(images).To(HaveExactElements(linux...))
		for _, entry := range images {
			image := must(index.Image(entry.Digest))
			config, root := must(image.ConfigFile()).Config, unpack(mutate.Extract(image))
			Expect(config.User).To(Equal("65532:65532"))
			Expect(output(ctx, "go", "version", "-m", root+config.Entrypoint[0])).To(And(ContainSubstring("cmd/navarch-manager"), ContainSubstring("GOARCH="+entry.Platform.Architecture)))
			Expect(os.ReadFile(root + config.Entrypoint[0])).To(ContainSubstring(version))
			Expect(x509.NewCertPool().AppendCertsFromPEM(must(os.ReadFile(root + "/etc/ssl/certs/ca-certificates.crt")))).To(BeTrue())
		}
	})

	It("has no checksums if a build fails", func(ctx SpecContext) {
		Expect(os.WriteFile("cmd/navarch/main.go", []byte("package main; func main() { broken }"), 0o644)).To(Succeed())
		Expect(r.all(ctx, "dist")).To(MatchError(ContainSubstring("undefined: broken")))
		Expect("dist/SHA256SUMS").NotTo(BeAnExistingFile())
	})

	Describe("pushed", func() {
		var address string
		BeforeEach(func() {
			store := registry.New(registry.Logger(log.New(GinkgoWriter, "", 0)))
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if user, password, _ := request.BasicAuth(); user != "me" || password != "mine" {
					w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				store.ServeHTTP(w, request)
			}))
			DeferCleanup(server.Close)
			address = server.Listener.Addr().String()
			GinkgoT().Setenv("DOCKER_CONFIG", GinkgoT().TempDir())
		})
		signIn := func(password string) {
			config := fmt.Appendf(nil, `{"auths": {%q: {"username": "me", "password": %q}}}`, address, password)
			Expect(os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), config, 0o600)).To(Succeed())
		}

		It("signs in as Docker would, and gives the registry the same image as a fresh build's archive", func(ctx SpecContext) {
			signIn("mine")
			Expect(r.push(ctx, address+"/team/navarch")).To(Succeed())
			pushed := must(remote.Index(must(name.NewTag(address+"/team/navarch:"+version)), remote.WithAuth(&authn.Basic{Username: "me", Password: "mine"})))
			Expect(validate.Index(pushed)).To(Succeed())

			elsewhere := GinkgoT().TempDir()
			Expect(errors.Join(os.RemoveAll("bin"), os.CopyFS(elsewhere, os.DirFS(".")))).To(Succeed())
			GinkgoT().Chdir(elsewhere)
			Expect(r.writeImage(ctx, "image.tar")).To(Succeed())
			Expect(archived("image.tar").Digest()).To(Equal(must(pushed.Digest())))
		})

		It("is refused before any build if the sign-in is wrong", func(ctx SpecContext) {
			signIn("wrong")
			Expect(r.push(ctx, address+"/navarch")).To(MatchError(And(ContainSubstring("401"), ContainSubstring("docker login "+address))))
			Expect("bin").NotTo(BeAnExistingFile())
		})
	})
})

var _ = DescribeTable("A repository that is refused",
	func(target string) {
		_, err := parseRepository(target)
		Expect(err).To(MatchError(ContainSubstring("IMAGE=registry.example.com/navarch")))
	},
	Entry(nil, ""), Entry(nil, "navarch"), Entry(nil, "team/navarch"), Entry(nil, "registry.example.com/navarch:v1"),
	Entry(nil, "registry.example.com/Navarch"), Entry(nil, "https://registry.example.com/navarch"),
)

var _ = DescribeTable("The chart's version",
	func(version, chart string) { Expect(chartVersion(version)).To(Equal(chart)) },
	Entry(nil, "v1.2.3", "1.2.3"),
	Entry(nil, "1.2.3", "1.2.3"),
	Entry(nil, "v1.2.3-4-g0123456-dirty", "1.2.3-4-g0123456-dirty"),
	Entry(nil, "0123456", "0.0.0-g0123456"),
	Entry(nil, "v1.02_b", "0.0.0-gv1-02-b"),
)
