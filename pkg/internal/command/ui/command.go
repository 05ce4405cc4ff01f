// Package ui is `navarch ui`: a read-only dashboard on loopback that shows what the user's own credentials may read.
package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var port uint16
	c := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live, read-only dashboard of the fleet on this machine",
		Long: "Serve a live, read-only dashboard of the fleet on 127.0.0.1, until interrupted.\n" +
			"It shows every namespace if your credentials may read them all, and otherwise your own. Use -n to show one namespace.\n" +
			"The address that it prints contains a token, which is new on each run. Requests without the token are refused.",
		Example: "  navarch ui\n  navarch ui -n shop --port 8090",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return run(c, flags, port) },
	}
	c.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1. Default: any free one")
	return c
}

func run(c *cobra.Command, flags command.Flags, port uint16) error {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave it out", err)
	}
	defer listener.Close()
	api, err := flags.Installed(ctx)
	if err != nil {
		return err
	}
	loader := flags.ToRawKubeConfigLoader()
	namespace, chosen, err := loader.Namespace()
	if err != nil {
		return err
	}
	config, err := loader.RawConfig()
	if err != nil {
		return err
	}
	snapshots := &refresher{
		live: api, name: cmp.Or(*flags.Context, config.CurrentContext, api.Config.Host), namespace: namespace, chosen: chosen,
		wanted: make(chan struct{}, 1),
	}
	if err := snapshots.start(ctx); err != nil {
		return api.Explain(err)
	}

	token := rand.Text()
	web := &http.Server{Handler: guard(token, snapshots.routes()), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	fmt.Fprintf(c.OutOrStdout(), "http://%s/%s/\n", listener.Addr(), token)
	fmt.Fprintln(c.ErrOrStderr(), "Open that address in a browser on this machine. Press Ctrl-C to stop.")
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
