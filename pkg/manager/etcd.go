package manager

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/install/etcd"
)

// Where the chart puts things in etcd's Pod.
var (
	localEtcd = etcd.Member{URL: "https://127.0.0.1:2379", Certificates: "/etc/navarch/pki"}
	snapshots = etcd.SnapshotDir(etcd.SnapshotVolume)
)

// etcdCommand has the sidecar of etcd, and the commands that `navarch backup` and `navarch restore` run in its Pod.
func etcdCommand() *cobra.Command {
	command := &cobra.Command{Use: "etcd", Short: "Look after the etcd member in this Pod"}
	command.AddCommand(upkeepCommand(), sendCommand(),
		&cobra.Command{
			Use: "list", Short: "Describe the scheduled snapshots in JSON", Args: cobra.NoArgs,
			RunE: func(c *cobra.Command, _ []string) error {
				all, err := snapshots.List()
				return errors.Join(err, json.NewEncoder(c.OutOrStdout()).Encode(all))
			},
		},
		&cobra.Command{
			Use: "receive", Short: "Store the snapshot on standard input, for etcdutl to restore", Args: cobra.NoArgs,
			RunE: func(c *cobra.Command, _ []string) error { return etcd.Stage(c.InOrStdin(), snapshots, etcd.DataVolume) },
		},
		&cobra.Command{
			Use: "swap", Short: "Put what etcdutl restored in place of the member's data", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return etcd.Swap(snapshots, etcd.DataVolume, time.Now()) },
		})
	return command
}

func upkeepCommand() *cobra.Command {
	var schedule etcd.Schedule
	var name, address string
	command := &cobra.Command{
		Use: "upkeep", Short: "Take snapshots and defragment, on a schedule", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			schedule.Index, err = strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
			if err != nil {
				return fmt.Errorf("--name is %q: give the name of a StatefulSet's Pod", name)
			}
			if schedule.Keep < 1 || schedule.Members < 1 {
				return errors.New("--keep and --members must be above zero")
			}
			registry := prometheus.NewRegistry()
			return withMetrics(c.Context(), address, registry, etcd.NewUpkeep(localEtcd, snapshots, schedule, registry).Run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "name", "", "The Pod's name")
	flags.IntVar(&schedule.Members, "members", 1, "How many members etcd has")
	flags.DurationVar(&schedule.SnapshotEvery, "snapshot-every", 6*time.Hour, "0 for never")
	flags.IntVar(&schedule.Keep, "keep", 6, "How many snapshots stay")
	flags.DurationVar(&schedule.DefragmentEvery, "defragment-every", 24*time.Hour, "0 for never")
	flags.StringVar(&address, "metrics-bind-address", "127.0.0.1:8082", "Where to serve /metrics")
	return command
}

func sendCommand() *cobra.Command {
	var stale bool
	command := &cobra.Command{
		Use: "send [NAME]", Short: "Write a line of JSON that describes a new or scheduled snapshot, and then the snapshot in chunks", Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			ctx := c.Context()
			if len(args) == 1 {
				snapshot, file, err := snapshots.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				return send(c, snapshot, func(to io.Writer) error { _, err := io.Copy(to, file); return err })
			}
			if !stale {
				if err := localEtcd.CatchUp(ctx); err != nil {
					return err
				}
			}
			snapshot, err := localEtcd.Describe(ctx)
			if err != nil {
				return err
			}
			return send(c, snapshot, func(to io.Writer) error { return localEtcd.Dump(ctx, to) })
		},
	}
	command.Flags().BoolVar(&stale, "stale", false, "Do without a quorum")
	return command
}

// send marks the end of the data and waits for the reader to hang up. If an exec'd process exits first, data in transit can be lost.
func send(c *cobra.Command, snapshot etcd.Snapshot, dump func(io.Writer) error) error {
	if err := json.NewEncoder(c.OutOrStdout()).Encode(snapshot); err != nil {
		return err
	}
	chunks := httputil.NewChunkedWriter(c.OutOrStdout())
	if err := dump(chunks); err != nil {
		return err
	}
	if err := chunks.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context(), 10*time.Minute)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, c.InOrStdin())
	}()
	<-ctx.Done()
	return nil
}
