package binaries_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
)

var _ = Describe("Finder", func() {
	const name = "kube-apiserver"
	var finder *binaries.Finder
	var path string
	var published map[string]string
	release := fmt.Sprintf("/v1.34.3/bin/%s/%s/%s", runtime.GOOS, runtime.GOARCH, name)

	script := func(dir, name, body string) string {
		Expect(os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o755)).To(Succeed())
		return filepath.Join(dir, name)
	}

	BeforeEach(func() {
		published = map[string]string{release: "the program", release + ".sha256": fmt.Sprintf("%x\n", sha256.Sum256([]byte("the program")))}
		maker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if content, ok := published[r.URL.Path]; ok {
				fmt.Fprint(w, content)
			} else {
				http.NotFound(w, r)
			}
		}))
		DeferCleanup(maker.Close)
		path = GinkgoT().TempDir()
		GinkgoT().Setenv("PATH", path)
		finder = &binaries.Finder{Cache: GinkgoT().TempDir(), Kubernetes: "1.34.3", Releases: maker.URL, Progress: func(string) {}}
	})

	It("takes the chosen folder's program before any other, whatever its version", func(ctx SpecContext) {
		script(path, name, "echo Kubernetes v1.34.3")
		finder.Dir = GinkgoT().TempDir()
		chosen := script(finder.Dir, name, "echo Kubernetes v1.31.0")
		Expect(finder.Find(ctx, name)).To(Equal(chosen))
	})

	DescribeTable("takes a program from PATH only if it is of the same minor release",
		func(ctx SpecContext, version string, taken bool) {
			onPath := script(path, name, "echo Kubernetes "+version)
			found, err := finder.Find(ctx, name)
			Expect(err).NotTo(HaveOccurred())
			Expect(found).To(WithTransform(func(path string) bool { return path == onPath }, Equal(taken)))
		},
		Entry(nil, "v1.34.1", true), Entry(nil, "v1.33.3", false), Entry(nil, "v1.3.4", false))

	It("downloads a program once", func(ctx SpecContext) {
		found, err := finder.Find(ctx, name)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(found)).To(BeEquivalentTo("the program"))
		Expect(exec.LookPath(found)).To(Equal(found))

		clear(published)
		Expect(finder.Find(ctx, name)).To(Equal(found))
	})

	It("downloads when conda-forge fails, and names both causes when that fails too", func(ctx SpecContext) {
		script(path, "micromamba", "echo no such package; exit 1")
		Expect(finder.Find(ctx, name)).To(BeARegularFile())

		_, err := finder.Find(ctx, "kube-scheduler")
		Expect(err).To(MatchError(And(ContainSubstring("no such package"), ContainSubstring("404"), ContainSubstring(binaries.DirVariable))))
	})

	It("takes helm from conda-forge, and names both causes when neither that nor a build works", func(ctx SpecContext) {
		script(path, "helm", "echo helm v3.19.0")
		script(path, "micromamba", "echo no such package; exit 1")
		_, err := finder.Find(ctx, "helm")
		Expect(err).To(MatchError(And(ContainSubstring("no such package"), ContainSubstring("Go is not installed"))))

		script(path, "micromamba", `/bin/mkdir -p "$5/bin" && echo "$9" > "$5/bin/helm"`)
		found, err := finder.Find(ctx, "helm")
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(found)).To(HavePrefix("kubernetes-helm=4."))
	})

	It("keeps nothing of a download that does not match its checksum", func(ctx SpecContext) {
		published[release] = "the progr"
		_, err := finder.Find(ctx, name)
		Expect(err).To(MatchError(ContainSubstring("checksum")))
		Expect(filepath.Glob(filepath.Join(finder.Cache, "*", "*"))).To(BeEmpty())
	})

	It("says that etcd needs Go", func(ctx SpecContext) {
		_, err := finder.Find(ctx, "etcd")
		Expect(err).To(MatchError(ContainSubstring("Go is not installed")))
	})
})
