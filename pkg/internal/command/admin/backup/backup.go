package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http/httputil"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/install/etcd"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// NewCommand returns `navarch backup`.
func NewCommand(flags command.Flags) *cobra.Command {
	var list bool
	var scheduled string
	var output command.Format
	var encrypt encryption
	c := &cobra.Command{
		Use:   "backup FILE | --list",
		Short: "Save the hub's data, CA and encryption key in an encrypted file",
		Long: "Save the hub's data, CA and encryption key in an encrypted file. Give the host cluster's kubeconfig with --kubeconfig, and the chart's namespace with -n.\n" +
			"Without --recipient it uses the passphrase in " + passphraseVariable + ", or asks for one.",
		Args: func(_ *cobra.Command, args []string) error {
			if list && len(args) == 0 && scheduled == "" && encrypt.publicKeys == nil && !encrypt.unencrypted {
				return nil
			}
			if list || len(args) != 1 || output != "" {
				return errors.New("use `navarch backup FILE [--snapshot NAME]` or `navarch backup --list [-o json|yaml]`")
			}
			if _, err := os.Lstat(args[0]); !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(err, fmt.Errorf("%s exists: choose another name, or remove it", args[0]))
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			r, err := connect(c.Context(), flags)
			if err != nil {
				return err
			}
			if r.EtcdMembers == 0 && (list || scheduled != "") {
				return errors.New("this hub's etcd is external, so Navarch takes no snapshots of it")
			}
			if r.EtcdMembers > 0 {
				if err := r.Require(c.Context(), server.Right{Verb: "create", Resource: "pods", Subresource: "exec", Namespace: r.namespace}); err != nil {
					return err
				}
			}
			if list {
				return r.list(c, output)
			}
			recipients, err := encrypt.recipients(c)
			if err != nil {
				return err
			}
			return r.Explain(r.backUp(c, args[0], scheduled, recipients))
		},
	}
	c.Flags().BoolVar(&list, "list", false, "List the scheduled snapshots")
	c.Flags().StringVar(&scheduled, "snapshot", "", "Save this scheduled snapshot instead of a new one")
	c.Flags().StringArrayVar(&encrypt.publicKeys, "recipient", nil, "Encrypt to this age public key instead of a passphrase. May be repeated")
	c.Flags().BoolVar(&encrypt.unencrypted, "unencrypted", false, "Write a plain zip file, with which anyone can administer the hub and every member")
	output.Add(c)
	return c
}

func (r *release) backUp(c *cobra.Command, path, scheduled string, recipients []age.Recipient) error {
	ctx, out := c.Context(), c.OutOrStdout()
	keys, err := chart.ReadKeys(ctx, r, r.namespace)
	if err != nil {
		return err
	}
	from := func(member string, args ...string) (index, error) {
		return save(path, recipients, keys, func(to io.Writer) (etcd.Snapshot, error) { return r.fetch(ctx, member, to, args...) })
	}
	fromAny := func(args ...string) (about index, err error) {
		var errs []error
		for i := range int(r.EtcdMembers) {
			if about, err = from(memberName(i), args...); err == nil || errors.As(err, new(*fs.PathError)) {
				return about, err
			}
			errs = append(errs, err)
		}
		return about, fmt.Errorf("no etcd member gave a snapshot; `navarch backup --list` shows earlier ones:\n%w", errors.Join(errs...))
	}

	var about index
	switch member, name, whole := strings.Cut(scheduled, "/"); {
	case r.EtcdMembers == 0:
		_, err = save(path, recipients, keys, nil)
	case whole:
		about, err = from(member, name)
	case scheduled != "":
		err = fmt.Errorf("--snapshot is %q: give a name as `navarch backup --list` prints it", scheduled)
	default:
		if about, err = fromAny(); err != nil && r.EtcdMembers > 1 {
			if about, err = fromAny("--stale"); err == nil {
				fmt.Fprintln(c.ErrOrStderr(), "Warning: etcd has no quorum, so this is one member's copy, which may lack the last writes.")
			}
		}
	}
	if err != nil {
		return err
	}
	if about.Snapshot == nil {
		fmt.Fprintf(out, "%s holds the hub's keys only. Its etcd is external: back that up too.\n", path)
	} else {
		fmt.Fprintf(out, "%s holds the hub's data as of %s, and its keys.\n", path, about.Snapshot.Taken.Format(time.RFC3339))
	}
	if len(recipients) == 0 {
		fmt.Fprintln(out, "It is not encrypted: whoever reads it can administer the hub and every member.")
	} else {
		fmt.Fprintln(out, "It is encrypted. Keep its passphrase or private key somewhere else: it cannot be restored without that.")
	}
	return nil
}

// fetch reads what `navarch-manager etcd send` writes.
func (r *release) fetch(ctx context.Context, member string, to io.Writer, args ...string) (snapshot etcd.Snapshot, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pipe, sink := io.Pipe()
	defer pipe.Close()
	// The sender waits for the end of its input.
	input, done := io.Pipe()
	defer done.Close()
	go func() { sink.CloseWithError(r.ask(ctx, member, input, sink, append([]string{"send"}, args...)...)) }()
	from := bufio.NewReader(pipe)
	line, err := from.ReadSlice('\n')
	if err != nil {
		return snapshot, err
	}
	if err := json.Unmarshal(line, &snapshot); err != nil {
		return snapshot, err
	}
	_, err = io.Copy(to, httputil.NewChunkedReader(from))
	return snapshot, err
}

// list prints the scheduled snapshots of every etcd member that answers.
func (r *release) list(c *cobra.Command, output command.Format) error {
	type row struct {
		Name string `json:"name"`
		etcd.Snapshot
	}
	rows := []row{}
	var errs []error
	for i := range int(r.EtcdMembers) {
		var answer bytes.Buffer
		var held []etcd.Snapshot
		err := r.ask(c.Context(), memberName(i), nil, &answer, "list")
		if err == nil {
			err = json.Unmarshal(answer.Bytes(), &held)
		}
		errs = append(errs, err)
		for _, snapshot := range held {
			rows = append(rows, row{memberName(i) + "/" + snapshot.Name(), snapshot})
		}
	}
	err := command.Show(output, c.OutOrStdout(), rows, func(table printer.Table, rows []row) {
		table.Row("NAME", "TAKEN", "SIZE")
		for _, row := range rows {
			table.Row(row.Name, row.Taken.Format(time.RFC3339), fmt.Sprintf("%.1f MiB", float64(row.Size)/(1<<20)))
		}
	})
	return errors.Join(append(errs, err)...)
}
