package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// cluster is a real API server.
type cluster struct {
	*kubernetes.Clientset
	config *rest.Config
	// custom is for Clusters and policies.
	custom client.Client
}

// fleet is a sandbox of bare API servers, and a manager with its default settings.
type fleet struct {
	options
	dir     string
	box     *sandbox.Sandbox
	hub     *cluster
	members []*cluster

	manager               *exec.Cmd
	metrics, probe, pprof string
}

func (f *fleet) up(ctx context.Context, members int) (err error) {
	f.dir, err = os.MkdirTemp("", "navarch-bench")
	if err != nil {
		return err
	}
	f.box, err = sandbox.Up(ctx, sandbox.Options{Dir: filepath.Join(f.dir, "sandbox"), Members: members, Bare: true, Empty: true})
	if err != nil {
		return err
	}
	f.hub, err = f.connect("hub")
	if err != nil {
		return err
	}
	if err := f.navarch(ctx, "init"); err != nil {
		return err
	}
	if err := f.startManager(ctx); err != nil {
		return err
	}
	for i := range members {
		name := fmt.Sprint("member", i+1)
		member, err := f.connect(name)
		if err != nil {
			return err
		}
		f.members = append(f.members, member)
		if err := f.navarch(ctx, "join", name, "--cluster-kubeconfig", f.box.Kubeconfig()); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) down() (err error) {
	f.stopManager()
	if f.box != nil {
		err = f.box.Down(context.Background())
	}
	return errors.Join(err, os.RemoveAll(f.dir))
}

func (f *fleet) connect(name string) (*cluster, error) {
	config, err := f.box.Config(name)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.WarningHandler = -1, 0, rest.NoWarnings{}
	typedConfig := rest.CopyConfig(config)
	typedConfig.ContentType = runtime.ContentTypeProtobuf
	typed, typedErr := kubernetes.NewForConfig(typedConfig)
	scheme := runtime.NewScheme()
	schemeErr := errors.Join(clusterv1alpha1.Install(scheme), policyv1alpha1.Install(scheme))
	custom, customErr := client.New(config, client.Options{Scheme: scheme, Log: klog.Background()})
	return &cluster{Clientset: typed, config: config, custom: custom}, errors.Join(typedErr, schemeErr, customErr)
}

func (f *fleet) navarch(ctx context.Context, args ...string) error {
	args = append(args, "--kubeconfig", f.box.Kubeconfig(), "--context", "hub")
	if out, err := exec.CommandContext(ctx, filepath.Join(f.bin, "navarch"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("navarch %s: %w: %s", args[0], err, out)
	}
	return nil
}

// startManager returns once the manager says that its caches are filled.
func (f *fleet) startManager(ctx context.Context) error {
	for _, address := range []*string{&f.metrics, &f.probe, &f.pprof} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		*address = listener.Addr().String()
		if err := listener.Close(); err != nil {
			return err
		}
	}
	manager := exec.CommandContext(ctx, filepath.Join(f.bin, "navarch-manager"), "--kubeconfig", f.box.Kubeconfig(), "--context", "hub",
		"--metrics-bind-address", f.metrics, "--health-probe-bind-address", f.probe, "--zap-log-level", "error")
	if f.profiles != "" {
		manager.Args = append(manager.Args, "--pprof-bind-address", f.pprof)
	}
	// The figures are for the manager's default garbage collection.
	manager.Env = append(os.Environ(), "GOGC=", "GOMEMLIMIT=")
	manager.Stderr = os.Stderr
	if err := manager.Start(); err != nil {
		return fmt.Errorf("%w; run `make build`", err)
	}
	f.manager = manager
	return until(ctx, "the manager to be ready", func() (bool, error) {
		_, err := fetch(ctx, f.probe, "/readyz")
		return err == nil, nil
	})
}

func (f *fleet) stopManager() {
	if f.manager != nil {
		_ = f.manager.Process.Signal(os.Interrupt)
		_ = f.manager.Wait()
		f.manager = nil
	}
}

// patience bounds each wait.
const patience = 30 * time.Minute

func until(ctx context.Context, what string, done func() (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done() })
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// pass lets an interval that is being measured go by.
func pass(ctx context.Context, interval time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(interval):
		return nil
	}
}
