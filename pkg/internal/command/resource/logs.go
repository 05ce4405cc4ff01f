package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	kubectllogs "k8s.io/kubectl/pkg/cmd/logs"
	"k8s.io/kubectl/pkg/polymorphichelpers"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type logsOptions struct {
	scope command.Scope
	// kubectl holds the flags. Each member gets a copy.
	kubectl     *kubectllogs.LogsOptions
	out, errOut *Lines
}

// NewLogsCommand returns the command.
func NewLogsCommand(flags command.Flags) *cobra.Command {
	o := &logsOptions{scope: command.Scope{Flags: flags}, kubectl: kubectllogs.NewLogsOptions(genericiooptions.IOStreams{})}
	c := &cobra.Command{
		Use:   "logs (POD | KIND/NAME | -l SELECTOR) [CONTAINER]",
		Short: "Print containers' logs from every member that has them",
		Long: "Print containers' logs from every member that has them. Each line starts with [MEMBER/POD/CONTAINER].\n" +
			"For a workload, it shows one Pod in each member. Use --all-pods to show every Pod.",
		Example:           "  navarch logs deployment/web -n shop --all-pods --follow\n  navarch logs -l app=web --since 10m --clusters member1,member2",
		ValidArgsFunction: o.scope.Complete(completion.PodResourceNameAndContainerCompletionFunc),
		RunE:              o.run,
	}
	o.scope.Add(c)
	o.kubectl.Prefix = true
	o.kubectl.AddFlags(c)
	c.Flags().Lookup("prefix").Usage = "Start each line with its member, Pod and container"
	c.Flags().Lookup("all-pods").Usage = "Show every Pod of a workload"
	c.Flags().Lookup("max-log-requests").Usage = "The most logs to follow at once in each member"
	_ = c.RegisterFlagCompletionFunc("container", o.scope.Complete(completion.ContainerCompletionFunc))
	return c
}

// check finds the mistakes that every member would otherwise report.
func (o *logsOptions) check(c *cobra.Command, args []string) (err error) {
	if len(args) > 2 || (len(args) == 0) == (o.kubectl.Selector == "") {
		return fmt.Errorf("name a Pod or a workload, or give a selector: %s", c.UseLine())
	}
	trial := *o.kubectl
	trial.Resources, trial.ContainerNameSpecified = args, c.Flags().Changed("container")
	trial.Options, err = trial.ToLogOptions()
	if err != nil {
		return err
	}
	return trial.Validate()
}

func (o *logsOptions) run(c *cobra.Command, args []string) error {
	ctx := c.Context()
	if err := o.check(c, args); err != nil {
		return err
	}
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	o.out, o.errOut = NewLines(c.OutOrStdout()), NewLines(c.ErrOrStderr())
	tally := &Tally{Out: o.errOut}
	tally.run(ctx, &o.scope, func(ctx context.Context, member *command.Reached) error { return o.stream(ctx, member, c, args) })
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return tally.Err()
}

// named is a request for the log of one container.
type named struct {
	rest.ResponseWrapper
	label string
}

func (o *logsOptions) stream(ctx context.Context, member *command.Reached, c *cobra.Command, args []string) error {
	remarks := o.errOut.From(member.Name, member.Name)
	defer remarks.Close()
	kubectl := *o.kubectl
	// Otherwise kubectl would print a warning for each member in which the selector matches nothing.
	kubectl.ErrOut = io.Discard
	if err := kubectl.Complete(o.scope.StreamFactory(member.Server), c, args); err != nil {
		return err
	}
	kubectl.Out, kubectl.ErrOut = remarks, o.errOut
	if !c.Flags().Changed("pod-running-timeout") {
		if err := HasPods(ctx, member, kubectl.Object); err != nil {
			return err
		}
	}

	// kubectl's own prefix does not name the member, and kubectl joins a last line with no newline to the next container's first line.
	find := kubectl.LogsForObject
	if kubectl.AllPods {
		find = polymorphichelpers.LogsForObjectFunc(kubectl.AllPodLogsForObject)
	}
	kubectl.Prefix, kubectl.AllPods = false, false
	kubectl.LogsForObject = func(getter genericclioptions.RESTClientGetter, object, options runtime.Object, timeout time.Duration, all bool) (map[corev1.ObjectReference]rest.ResponseWrapper, error) {
		requests, err := find(getter, object, options, timeout, all)
		for ref, request := range requests {
			requests[ref] = named{request, o.label(member.Name, ref)}
		}
		return requests, err
	}
	kubectl.ConsumeRequestFn = func(ctx context.Context, request rest.ResponseWrapper, _ io.Writer) error {
		lines := o.out.From(member.Name, request.(named).label)
		return cmp.Or(kubectllogs.DefaultConsumeRequest(ctx, request, lines), lines.Close())
	}
	return kubectl.RunLogsContext(ctx)
}

func (o *logsOptions) label(member string, ref corev1.ObjectReference) string {
	if !o.kubectl.Prefix {
		return ""
	}
	// The path is of the form spec.containers{NAME}.
	_, container, _ := strings.Cut(strings.TrimSuffix(ref.FieldPath, "}"), "{")
	return printer.Plain(member + "/" + ref.Name + "/" + container)
}

// HasPods returns NotFound for a workload that has no Pod in a member. kubectl would wait for a Pod, but a member with a share of 0 never
// gets one.
func HasPods(ctx context.Context, member *command.Reached, object runtime.Object) error {
	switch object := object.(type) {
	case *corev1.Pod:
		return nil
	case *corev1.PodList:
		return anyPods(object)
	}
	namespace, selector, err := polymorphichelpers.SelectorsForObject(object)
	if err != nil {
		return apierrors.NewBadRequest("name a Pod, or a workload or Service that has Pods: " + err.Error())
	}
	pods, err := member.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: 1})
	if err != nil {
		return err
	}
	return anyPods(pods)
}

func anyPods(pods *corev1.PodList) error {
	if len(pods.Items) > 0 {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonNotFound, Message: "its Pods were not found"}}
}
