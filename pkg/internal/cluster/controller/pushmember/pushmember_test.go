package pushmember_test

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/controllertest"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("A running member", func() {
	var env *controllertest.Env
	var running *member.Member
	var starts atomic.Int32
	var token string
	BeforeEach(func(ctx SpecContext) {
		env = controllertest.New(ctx)
		account, request := &corev1.ServiceAccount{ObjectMeta: harness.Named(env.Namespace, "next")}, &authenticationv1.TokenRequest{}
		Expect(env.Member(ctx).Create(ctx, account)).To(Succeed())
		Expect(env.Member(ctx).SubResource("token").Create(ctx, account, request)).To(Succeed())
		token = request.Status.Token
		starts.Store(0)
		running = env.RunMember(ctx, func(ctx context.Context, _ *member.Member) error {
			starts.Add(1)
			<-ctx.Done()
			return nil
		})
		Eventually(starts.Load).Should(BeEquivalentTo(1))
	})
	storeToken := func(ctx context.Context) {
		env.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: harness.Named(v1alpha1.SystemNamespace, running.Name)}, `{"stringData":{"token":%q}}`, token)
	}

	It("uses a renewed token without restarting its controllers", func(ctx SpecContext) {
		running.ExpectToken(token)
		storeToken(ctx)
		Eventually(ctx, func() (*authenticationv1.SelfSubjectReview, error) {
			return running.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		}).Should(HaveField("Status.UserInfo.Username", HaveSuffix(":next")))
		Consistently(starts.Load).Should(BeEquivalentTo(1))
	})

	It("is restarted for any other token, which may have other rights", func(ctx SpecContext) {
		storeToken(ctx)
		Eventually(starts.Load).Should(BeEquivalentTo(2))
	})
})
