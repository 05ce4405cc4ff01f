package join

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// DefaultTokenTTL is how long an enrolment token is good for.
const DefaultTokenTTL = time.Hour

// PullOptions are the flags of pull mode.
type PullOptions struct {
	// EnrolmentOut is where to write the agent's kubeconfig, in place of deploying the agent.
	EnrolmentOut string
	// AgentKubeconfig is the path of one to use in place of enrolment.
	AgentKubeconfig   string
	HubAddress, Image string
	TokenTTL          time.Duration
	NewIdentity       bool
}

func (j *joining) pulls() bool { return j.Mode == clusterv1alpha1.Pull }

// deploys reports whether join is to run the agent.
func (j *joining) deploys() bool { return j.pulls() && j.EnrolmentOut == "" }

func (j *joining) checkPull(ctx context.Context, fleet []clusterv1alpha1.Cluster) error {
	rights := server.Rights(server.Right{Group: clusterv1alpha1.GroupName, Resource: "clusters"}, "get", "create")
	if j.AgentKubeconfig == "" {
		rights = slices.Concat(rights, server.Rights(server.Right{Resource: "secrets", Namespace: metav1.NamespaceSystem}, "create", "delete"))
	}
	if err := j.hub.Require(ctx, rights...); err != nil {
		return err
	}
	if err := j.chooseIdentity(ctx, fleet); err != nil {
		return err
	}
	if j.deploys() {
		if err := cmp.Or(j.dryRunAccount(ctx), j.account.CheckDeploy(ctx)); err != nil {
			return err
		}
	}
	return j.dryRunCluster(ctx)
}

// registerPull deploys the agent before it sets the Cluster's mode to Pull, because the hub stops managing the member at that moment.
func (j *joining) registerPull(ctx context.Context) error {
	if j.AgentKubeconfig == "" {
		if err := j.issueToken(ctx); err != nil {
			return err
		}
	}
	kubeconfig, err := j.encodeKubeconfig()
	if err != nil {
		return err
	}
	if j.deploys() {
		if err := j.grant(ctx); err != nil {
			return err
		}
		last := j.greeting(ctx)
		if starts, err := j.account.Deploy(ctx, kubeconfig, j.Image); err != nil {
			return j.member.Explain(err)
		} else if starts {
			j.replaced = last
		}
	} else if err := writeKubeconfig(j.EnrolmentOut, kubeconfig); err != nil {
		return fmt.Errorf("writing --enrolment-out: %w", err)
	}
	cluster, err := j.writeCluster(ctx)
	if err != nil || !bootstrap.Pulls(j.before) || bootstrap.User(j.before) == j.agentUser {
		return err
	}
	// The manager does this too, but a revocation must work even if no manager is running.
	err = retry.OnError(retry.DefaultBackoff, loop.IsConflict, func() error { return bootstrap.Grant(ctx, j.hub, cluster) })
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the previous agent keeps its rights until navarch-manager takes them away: %w", j.hub.Explain(err))
	}
	return nil
}

// writeKubeconfig refuses to replace a link or a device, such as /dev/stdout.
func writeKubeconfig(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name one", path)
	}
	return kubeconfig.WriteFile(path, data)
}

// removeOtherMode removes what only the other mode needs. It runs on every repeated join, which finishes an interrupted change of mode.
func (j *joining) removeOtherMode(ctx context.Context) error {
	if j.pulls() {
		var secret corev1.Secret
		err := j.hub.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name}, &secret)
		if err == nil && secret.Annotations[v1alpha1.ServiceAccountAnnotation] != "" {
			err = j.hub.Delete(ctx, &secret)
		} else if ref := j.before.Spec.SecretRef; ref != nil {
			fmt.Fprintf(j.out, "The hub no longer uses the Secret %s/%s, which join did not make: delete it.\n", ref.Namespace, ref.Name)
		}
		if client.IgnoreNotFound(err) != nil {
			return j.hub.Explain(err)
		}
	}
	if j.member == nil {
		return nil
	}
	deleted, err := j.account.Other().Revoke(ctx)
	j.sayRemoved(deleted)
	if j.before.Spec.SyncMode == j.Mode {
		return nil // There was most likely nothing, and the user may lack the right to look.
	}
	return j.member.Explain(err)
}

// followAgent says how to start the agent, or waits for the one that was deployed.
func (j *joining) followAgent(ctx context.Context) {
	if !j.deploys() {
		if !j.tokenExpires.IsZero() {
			fmt.Fprintf(j.out, "The token in %s is valid until %s, and only for the member %s.\n", j.EnrolmentOut, j.tokenExpires.UTC().Format(time.RFC3339), j.Name)
		}
		var namespace string
		if j.Namespace != names.DefaultClusterNamespace {
			namespace = " --cluster-namespace " + j.Namespace
		}
		fmt.Fprintf(j.out, "Give that file to the chart navarch-agent, or run:\n  navarch-manager agent --cluster-name %s --hub-kubeconfig %s --kubeconfig MEMBER%s\n", j.Name, j.EnrolmentOut, namespace)
		if rules, err := json.Marshal(j.Rules); err == nil && j.Rules != nil {
			fmt.Fprintf(j.out, "Warning: the hub's rights in the member were limited, but the chart's agent has no limits by default. To keep the limits, give the chart this value:\n  rules: %s\n", rules)
		}
		return
	}
	if j.Wait <= 0 {
		return
	}
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		// A member that had already joined stays Ready, so only a new greeting shows that the new agent is running.
		greeting, ready := j.greeting(ctx), j.readiness(ctx)
		return greeting != "" && greeting != j.replaced && ready != nil && ready.Status == metav1.ConditionTrue, nil
	})
	if err == nil {
		return
	}
	fmt.Fprintf(j.out, "Its agent has not reported yet. To follow it, in the member: kubectl -n %s logs deployment/%s\n", j.Namespace, j.account.Name())
	if trouble := j.account.Trouble(ctx); trouble != "" {
		fmt.Fprintln(j.out, "Its Pod says:", printer.Plain(trouble))
	}
}

func (j *joining) greeting(ctx context.Context) string {
	var memberObject v1alpha1.Member
	if j.hub.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(j.Name), Name: j.Name}, &memberObject) != nil {
		return ""
	}
	return memberObject.Status.Greeting
}
