package manager

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

var defaultLogging = zap.Options{TimeEncoder: zapcore.RFC3339NanoTimeEncoder, StacktraceLevel: zapcore.PanicLevel}

// processOptions are the options that the manager and the agent share.
type processOptions struct {
	leaderElect                                bool
	metricsAddress, probeAddress, pprofAddress string
	logging                                    zap.Options
}

func (o *processOptions) addFlags(flags *pflag.FlagSet, lease string) {
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "Run the controllers only while holding the Lease "+lease)
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "127.0.0.1:8080", "Where to serve /metrics; 0 for nowhere")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", "127.0.0.1:8081", "Where to serve /healthz and /readyz; 0 for nowhere")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", "Where to serve /debug/pprof, to anyone who can reach it; 0 for nowhere")
	o.logging = defaultLogging
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	o.logging.BindFlags(logFlags)
	flags.AddGoFlagSet(logFlags)
}

// gcPercent is the default for GOGC. Most of the heap is caches, so Go's default of 100 would double the memory that they need.
const gcPercent = 50

// start configures Go's runtime, and sets the logger of the libraries and of the returned context.
func (o *processOptions) start(ctx context.Context) context.Context {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if o.pprofAddress == "0" || o.pprofAddress == "" {
		runtime.MemProfileRate = 0 // Nobody could fetch the samples.
	}
	return startLogging(ctx, o.logging)
}

func startLogging(ctx context.Context, options zap.Options) context.Context {
	logger := zap.New(zap.UseFlagOptions(&options))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return log.IntoContext(ctx, logger)
}

// serve returns a Runner that serves handler at address, which is the value of the flag --NAME-bind-address.
func serve(name, address string, handler http.Handler) loop.Runner {
	return func(ctx context.Context) error {
		if address == "0" || address == "" {
			return nil
		}
		server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 30 * time.Second}
		if err := (&manager.Server{Name: name, Server: server, ShutdownTimeout: new(time.Second)}).Start(ctx); err != nil {
			return fmt.Errorf("%w; choose another --%s-bind-address, or 0 for none", err, name)
		}
		return nil
	}
}
