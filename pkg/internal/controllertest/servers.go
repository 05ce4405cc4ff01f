package controllertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
	"github.com/navarch-io/navarch/test/harness"
)

// startTimeout is long because other packages' tests may be starting their servers at the same time.
const startTimeout = 3 * time.Minute

// servers are shared by the specs of a package, which run one at a time.
var servers serverPool

type serverPool struct {
	suite             *testing.T
	etcd              *envtest.Etcd
	theHub, theMember *apiServer
	identity          hub.Identity
}

type apiServer struct {
	*harness.Cluster
	// token is an administrator's.
	token string
	// permanent holds the objects that were there before the first spec.
	permanent sets.Set[types.UID]
}

func (p *serverPool) hub(ctx context.Context) *apiServer {
	ginkgo.GinkgoHelper()
	if p.theHub == nil {
		// Mutating webhooks stay on, for specs about a hub that calls one.
		started := p.start(ctx, "hub", install.PluginsOff+",ValidatingAdmissionWebhook")
		api, err := server.Connect(ctx, started.Config, server.Hub)
		Expect(err).NotTo(HaveOccurred())
		p.identity, err = install.Install(ctx, api, hub.Identity{Mode: hub.Dedicated})
		Expect(err).NotTo(HaveOccurred())
		started.keepPresentObjects(ctx)
		p.theHub = started
	}
	return p.theHub
}

func (p *serverPool) member(ctx context.Context) *apiServer {
	ginkgo.GinkgoHelper()
	if p.theMember == nil {
		// These plugins depend on controllers, and a bare server has none.
		started := p.start(ctx, "member1", "ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition")
		started.keepPresentObjects(ctx)
		p.theMember = started
	}
	return p.theMember
}

// start runs an API server. All of them share one etcd, each under its own prefix.
func (p *serverPool) start(ctx context.Context, name, disabledPlugins string) *apiServer {
	ginkgo.GinkgoHelper()
	Expect(p.suite).NotTo(BeNil(), "the package's Test function must call controllertest.RunSpecs")
	if p.etcd == nil {
		etcd := &envtest.Etcd{Path: p.program(ctx, "etcd"), StartTimeout: startTimeout, StopTimeout: time.Minute}
		p.stopAtEnd(etcd.Stop)
		Expect(etcd.Start()).To(Succeed())
		p.etcd = etcd
	}
	token, tokens := rand.Text(), filepath.Join(p.suite.TempDir(), "tokens.csv")
	Expect(os.WriteFile(tokens, []byte(token+",admin,admin,system:masters\n"), 0o600)).To(Succeed())
	api := &envtest.APIServer{Path: p.program(ctx, "kube-apiserver"), EtcdURL: p.etcd.URL, StartTimeout: startTimeout, StopTimeout: time.Minute}
	api.Configure().Set("etcd-prefix", "/"+name).Set("token-auth-file", tokens).Set("disable-admission-plugins", disabledPlugins).
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	p.stopAtEnd(api.Stop)
	Expect(api.Start()).To(Succeed())
	config := &rest.Config{
		Host: strings.TrimSuffix(api.SecureServing.URL("https", "/").String(), "/"), BearerToken: token,
		TLSClientConfig: rest.TLSClientConfig{CAData: api.CA}, WarningHandler: rest.NoWarnings{},
	}
	return &apiServer{Cluster: harness.Connect(name, config), token: token}
}

func (p *serverPool) stopAtEnd(stop func() error) {
	p.suite.Cleanup(func() {
		if err := stop(); err != nil {
			p.suite.Log(err)
		}
	})
}

// launcher kills a program once the test process has gone. Without it, a test that panics would leave its servers running.
const launcher = `#!/bin/sh
(while kill -0 $$ && kill -0 $PPID; do sleep 1; done; kill -0 $PPID || kill -KILL $$) >/dev/null 2>&1 &
exec '%s' "$@"
`

// program returns the path of a launcher for a program, which it fetches if need be.
func (p *serverPool) program(ctx context.Context, name string) string {
	ginkgo.GinkgoHelper()
	finder, err := binaries.NewFinder(binaries.KubernetesVersion, func(step string) { ginkgo.GinkgoWriter.Println(step) })
	Expect(err).NotTo(HaveOccurred())
	found, err := finder.Find(ctx, name)
	Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(p.suite.TempDir(), name)
	Expect(os.WriteFile(path, fmt.Appendf(nil, launcher, strings.ReplaceAll(found, "'", `'\''`)), 0o700)).To(Succeed())
	return path
}
