package e2e

import (
	"context"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// promptly is how long a refusal of bad input may take. It allows for a busy machine.
const promptly = 20 * time.Second

// editedKubeconfig writes an administrator's kubeconfig for one cluster alone, with a change.
func editedKubeconfig(c *Cluster, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	GinkgoHelper()
	cluster := &clientcmdapi.Cluster{Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}
	user := &clientcmdapi.AuthInfo{ClientCertificateData: c.Config.CertData, ClientKeyData: c.Config.KeyData}
	edit(cluster, user)
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"only": cluster}, AuthInfos: map[string]*clientcmdapi.AuthInfo{"only": user},
		Contexts: map[string]*clientcmdapi.Context{"only": {Cluster: "only", AuthInfo: "only"}}, CurrentContext: "only",
	}, path)).To(Succeed())
	return path
}

// limitedKubeconfig is the kubeconfig of a new account that has only some rights.
func limitedKubeconfig(ctx context.Context, c *Cluster, rules ...rbacv1.PolicyRule) string {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", GenerateName: "limited-"}}
	c.Make(ctx, account)
	c.Make(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", account.Name), Rules: rules}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("", account.Name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: account.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}},
	})
	Eventually(ctx, func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:kube-system:" + account.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: rules[0].Verbs[0], Group: rules[0].APIGroups[0], Resource: rules[0].Resources[0]},
		}}
		err := c.Create(ctx, review)
		return review.Status.Allowed, err
	}).Should(BeTrue())
	token := issueToken(ctx, c, account.Namespace, account.Name)
	return editedKubeconfig(c, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: token}
	})
}

// issueToken returns a token for a ServiceAccount that lasts an hour.
func issueToken(ctx context.Context, c *Cluster, namespace, name string) string {
	GinkgoHelper()
	request := &authenticationv1.TokenRequest{}
	Expect(c.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(namespace, name)}, request)).To(Succeed())
	return request.Status.Token
}

// rbacFile writes a ClusterRole with rules given as YAML.
func rbacFile(rules string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "rbac.yaml")
	Expect(os.WriteFile(path, []byte("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: narrow}\nrules: "+rules), 0o600)).To(Succeed())
	return path
}
