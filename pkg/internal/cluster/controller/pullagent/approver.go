package pullagent

import (
	"context"
	"errors"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

type request = certificatesv1.CertificateSigningRequest

// approver approves or denies the requests that agents make, and leaves all others alone.
type approver struct {
	hub      *hub.View
	recorder *events.Recorder
}

// Watch implements loop.Controller. It has one worker, so that two names cannot both get one cluster's ID.
func (a approver) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("approver", 1, a.hub.Clock)
	return queue.Runner(a.reconcile), loop.Watch(ctx, a.hub.Cache, &request{}, func(e loop.Event[*request]) { queue.Enqueue(e.Object.Name) })
}

func (a approver) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	var asked request
	if err := a.hub.Client.Get(ctx, client.ObjectKey{Name: name}, &asked); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	member, ours := bootstrap.ClusterOf(bootstrap.Applicant(asked.Spec.Username, asked.Spec.Groups))
	if !ours || len(asked.Status.Conditions) > 0 {
		return reconcile.Result{}, nil
	}
	cluster := &clusterv1alpha1.Cluster{}
	if err := a.hub.Live.Get(ctx, client.ObjectKey{Name: member}, cluster); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	refusal := bootstrap.Check(&asked, cluster)
	if refusal == nil && cluster.Spec.ID == "" {
		var err error
		if refusal, err = a.pin(ctx, cluster, asked.Annotations[v1alpha1.ClusterIDAnnotation]); err != nil {
			return reconcile.Result{}, err
		}
	}
	verdict := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "AgentEnrolled", Message: "it is for the agent of " + member,
	}
	if refusal != nil {
		verdict.Type, verdict.Reason, verdict.Message = certificatesv1.CertificateDenied, "AgentRefused", refusal.Error()
		if cluster.Name != "" {
			a.recorder.Warning("CertificateDenied", refusal.Error(), cluster)
		}
	}
	// The update carries the version that was judged, so a request that has since been replaced is not approved.
	asked.Status.Conditions = append(asked.Status.Conditions, verdict)
	return reconcile.Result{}, client.IgnoreNotFound(a.hub.Client.SubResource("approval").Update(ctx, &asked))
}

// pin sets the ID of a Cluster that was joined without access to the member. It uses the ID of the first cluster to enrol,
// after the checks that join would have made.
func (a approver) pin(ctx context.Context, cluster *clusterv1alpha1.Cluster, id string) (refusal, err error) {
	if len(validation.IsDNS1123Label(id)) > 0 {
		return fmt.Errorf("the annotation %s must be the UID of the member's kube-system namespace", v1alpha1.ClusterIDAnnotation), nil
	}
	var system corev1.Namespace
	var fleet clusterv1alpha1.ClusterList
	if err := errors.Join(a.hub.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system), a.hub.Client.List(ctx, &fleet)); err != nil {
		return nil, err
	}
	if id == string(system.UID) {
		return errors.New("this cluster is the hub itself, whose templates would be overwritten by their own copies: run the agent in another"), nil
	}
	for _, other := range fleet.Items {
		if other.Spec.ID == id && other.Name != cluster.Name {
			return errors.New("this cluster is already joined under another name: use that name, or run `navarch unjoin` for it first"), nil
		}
	}
	cluster.Spec.ID = id
	return nil, a.hub.Client.Update(ctx, cluster)
}
