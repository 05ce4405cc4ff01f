package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientexec "k8s.io/client-go/util/exec"
	kubectlexec "k8s.io/kubectl/pkg/cmd/exec"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/scheme"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

type execOptions struct {
	scope  command.Scope
	stream kubectlexec.StreamOptions
	cobra  *cobra.Command
	args   []string
}

// NewExecCommand returns the command.
func NewExecCommand(flags command.Flags) *cobra.Command {
	o := &execOptions{scope: command.Scope{Flags: flags}}
	c := &cobra.Command{
		Use:   "exec (POD | KIND/NAME) [flags] -- COMMAND [ARG...]",
		Short: "Run a command in a container, in whichever member has it",
		Long: "Run a command in a container, in whichever member has it, and exit with its exit code.\n" +
			"If several members have it, choose with --clusters. If you choose more than one, the command runs in one Pod of each, and each line starts with [MEMBER].",
		Example:           "  navarch exec -it web-5d4f7-x2k9p -- sh\n  navarch exec deployment/web --clusters member1,member2 -- cat /etc/config/mode",
		ValidArgsFunction: o.scope.Complete(completion.PodResourceNameCompletionFunc),
		RunE: func(c *cobra.Command, args []string) error {
			if c.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("name one Pod or workload, followed by -- and a command: %s", c.UseLine())
			}
			if len(o.scope.Only) > 1 && (o.stream.Stdin || o.stream.TTY) {
				return errors.New("-i and -t need one member: name a single member in --clusters")
			}
			o.cobra, o.args = c, args
			return o.run(c.Context())
		},
	}
	o.scope.Add(c)
	cmdutil.AddPodRunningTimeoutFlag(c, time.Minute)
	c.Flags().StringVarP(&o.stream.ContainerName, "container", "c", "", "The container. The default is the Pod's default container, or its first if it has none")
	c.Flags().BoolVarP(&o.stream.Stdin, "stdin", "i", false, "Pass standard input to the container")
	c.Flags().BoolVarP(&o.stream.TTY, "tty", "t", false, "Standard input is a terminal")
	c.Flags().BoolVarP(&o.stream.Quiet, "quiet", "q", false, "Print only the command's own output")
	_ = c.RegisterFlagCompletionFunc("container", o.scope.Complete(completion.ContainerCompletionFunc))
	return c
}

func (o *execOptions) run(ctx context.Context) error {
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	if len(o.scope.Only) > 1 {
		return o.runInEach(ctx)
	}
	errOut := o.cobra.ErrOrStderr()
	tally := &Tally{Out: errOut}
	var holder *command.Reached
	var holders []string
	for _, answer := range command.AskAll(ctx, &o.scope, o.find) {
		tally.Add(answer.Cluster.Name, answer.Err)
		if answer.Err == nil {
			holder, holders = answer.Value, append(holders, answer.Cluster.Name)
		}
	}
	switch {
	case ctx.Err() != nil || len(holders) == 0:
		return cmp.Or(ctx.Err(), tally.Err(), fmt.Errorf("no member has a Pod for %s", o.args[0]))
	case len(holders) > 1:
		return fmt.Errorf("%s is in %s: choose one or more with --clusters", o.args[0], strings.Join(holders, ", "))
	case len(o.scope.Only) == 0 && !o.stream.Quiet:
		fmt.Fprintln(errOut, "In", holder.Name)
	}
	err := o.runIn(ctx, holder, genericiooptions.IOStreams{In: o.cobra.InOrStdin(), Out: o.cobra.OutOrStdout(), ErrOut: errOut})
	if exit, ok := errors.AsType[clientexec.CodeExitError](err); ok {
		return command.Exit{Code: exit.Code, Err: err}
	}
	return holder.Explain(err)
}

func (o *execOptions) runInEach(ctx context.Context) error {
	out, errOut := NewLines(o.cobra.OutOrStdout()), NewLines(o.cobra.ErrOrStderr())
	tally := &Tally{Out: errOut}
	for batch := range command.AskInBatches(ctx, &o.scope, func(ctx context.Context, member *command.Reached) (*command.Reached, error) {
		if _, err := o.find(ctx, member); err != nil {
			return nil, err
		}
		stdout, stderr := out.From(member.Name, member.Name), errOut.From(member.Name, member.Name)
		return member, cmp.Or(o.runIn(ctx, member, genericiooptions.IOStreams{Out: stdout, ErrOut: stderr}), stdout.Close(), stderr.Close())
	}) {
		for _, answer := range batch {
			if err := answer.Err; err != nil {
				// The user named this member, so a missing Pod is a failure. Dropping the error's type makes the tally count it.
				answer.Err = errors.New(err.Error())
			}
			tally.Add(answer.Cluster.Name, answer.Err)
		}
	}
	return cmp.Or(ctx.Err(), tally.Err())
}

// find returns the member if it has a Pod to run in.
func (o *execOptions) find(ctx context.Context, member *command.Reached) (*command.Reached, error) {
	object, err := o.scope.Factory(member.Server).NewBuilder().WithScheme(scheme.Scheme, scheme.Scheme.PrioritizedVersionsAllGroups()...).
		NamespaceParam(o.scope.Namespace).DefaultNamespace().ResourceNames("pods", o.args[0]).Do().Object()
	if err != nil || o.cobra.Flags().Changed("pod-running-timeout") {
		return member, err
	}
	return member, HasPods(ctx, member, object)
}

func (o *execOptions) runIn(ctx context.Context, member *command.Reached, streams genericiooptions.IOStreams) error {
	kubectl := &kubectlexec.ExecOptions{StreamOptions: o.stream, Executor: executor{&kubectlexec.DefaultRemoteExecutor{}, ctx}}
	kubectl.IOStreams = streams
	if err := kubectl.Complete(o.scope.StreamFactory(member.Server), o.cobra, o.args, 1); err != nil {
		return err
	}
	// Streams do not use the config's Transport, which holds the CA and proxy of the hub's credential, so those are set here.
	if settings := member.Settings; settings != nil {
		if len(settings.ProxyHeader) > 0 {
			return fmt.Errorf("exec cannot send the Cluster's proxyHeader: add a context %q for the member to your kubeconfig", member.Name)
		}
		kubectl.Config.Transport, kubectl.Config.Insecure = nil, settings.Insecure
		if !settings.Insecure {
			kubectl.Config.CAData = []byte(settings.CA)
		}
		if proxy, err := url.Parse(settings.Proxy); err == nil && settings.Proxy != "" {
			kubectl.Config.Proxy = http.ProxyURL(proxy)
		}
	}
	return kubectl.Run()
}

// executor ends the stream when the user interrupts.
type executor struct {
	kubectlexec.RemoteExecutor
	ctx context.Context
}

// Execute implements kubectl's RemoteExecutor.
func (e executor) Execute(url *url.URL, config *rest.Config, in io.Reader, out, errOut io.Writer, tty bool, sizes remotecommand.TerminalSizeQueue) error {
	return e.ExecuteWithContext(e.ctx, url, config, in, out, errOut, tty, sizes)
}
