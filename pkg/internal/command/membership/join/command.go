// Package join is `navarch join`.
package join

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/internal/cluster/join"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

const maxTokenTTL = 7 * 24 * time.Hour

var modes = map[string]clusterv1alpha1.ClusterSyncMode{"": "", "push": clusterv1alpha1.Push, "pull": clusterv1alpha1.Pull}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o join.Options
	var member command.MemberFlags
	var mode, rbacFile string
	c := &cobra.Command{
		Use:   "join NAME --cluster-kubeconfig FILE",
		Short: "Add a cluster to the fleet, renew its credentials, or change its mode",
		Example: "  navarch join east --cluster-kubeconfig east.yaml --cluster-region us-east-1\n" +
			"  navarch join edge --cluster-kubeconfig edge.yaml --mode pull --hub-address https://hub.example.com\n" +
			"  navarch join shop --mode pull --enrolment-out shop-enrolment.yaml",
		Args: command.ClusterName,
		RunE: func(c *cobra.Command, args []string) (err error) {
			o.Name = args[0]
			var known bool
			o.Mode, known = modes[strings.ToLower(mode)]
			if !known {
				return fmt.Errorf("--mode %q is not valid: use push, in which the hub connects to the member, or pull, in which an agent connects to the hub", mode)
			}
			if !member.Given() && o.EnrolmentOut == "" {
				return errors.New("say which cluster to join, with --cluster-kubeconfig FILE or --cluster-context NAME")
			}
			if rbacFile != "" {
				o.Rules, err = readRules(rbacFile)
				if err != nil {
					return fmt.Errorf("--rbac %s: %w", rbacFile, err)
				}
			}
			if err := validate(o); err != nil {
				return err
			}
			hubAPI, err := flags.Hub(c.Context())
			if err != nil {
				return err
			}
			var memberAPI *server.Server
			if member.Given() {
				if memberAPI, err = member.Connect(c.Context(), flags, o.Name); err != nil {
					return err
				}
			}
			return join.Join(c.Context(), hubAPI, memberAPI, o, c.OutOrStdout())
		},
	}
	member.Add(c)
	f := c.Flags()
	f.StringVar(&o.Namespace, "cluster-namespace", "", "The namespace for the account in the member and its Secret on the hub (default "+names.DefaultClusterNamespace+")")
	f.StringVar(&o.Provider, "cluster-provider", "", "The member's cloud provider")
	f.StringVar(&o.Region, "cluster-region", "", "The member's region")
	f.StringSliceVar(&o.Zones, "cluster-zones", nil, "The member's zones")
	f.StringVar(&mode, "mode", "", "With push, the hub connects to the member. With pull, an agent in the member connects to the hub. The default is the member's current mode, or push for a new member")
	f.StringVar(&o.EnrolmentOut, "enrolment-out", "", "Pull: write the agent's kubeconfig to this file, and deploy no agent. The member's kubeconfig is then optional")
	f.DurationVar(&o.TokenTTL, "enrolment-ttl", 0, "Pull: how long the enrolment token is valid, up to 168h (default 1h)")
	f.StringVar(&o.HubAddress, "hub-address", "", "Pull: the hub's URL as the member reaches it. Default: the one in the kubeconfig")
	f.StringVar(&o.Image, "agent-image", "", "Pull: the agent's image. Default: the image of this release")
	f.StringVar(&o.AgentKubeconfig, "agent-kubeconfig", "", "Pull: a kubeconfig for the agent, for a hub that does not sign certificates. Its user should have no rights on the hub")
	f.BoolVar(&o.NewIdentity, "new-identity", false, "Pull: revoke the agent's current certificates and tokens, and make it enrol again")
	f.StringVar(&rbacFile, "rbac", "", "A file of ClusterRoles whose rules limit what the hub or its agent may do in the member. Default: no limit")
	f.BoolVar(&o.TakeOver, "take-over", false, "Take over the objects that another hub delivered to this member, if this hub has them too")
	f.BoolVar(&o.DryRun, "dry-run", false, "Run the checks and list what would be created, without changing anything")
	f.DurationVar(&o.Wait, "wait", 5*time.Second, "How long to wait for the manager to find the member ready")
	return c
}

func validate(o join.Options) error {
	if _, execution := names.ClusterOf(o.Namespace); execution {
		return fmt.Errorf("--cluster-namespace %s is named like a member's execution namespace, which is deleted with that member: choose another", o.Namespace)
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return fmt.Errorf("--cluster-namespace %q is not a valid name: use at most 63 lower-case letters, digits and hyphens", o.Namespace)
	}
	for flag, values := range map[string][]string{"provider": {o.Provider}, "region": {o.Region}, "zones": o.Zones} {
		for _, value := range values {
			if len(validation.IsValidLabelValue(value)) > 0 || value == "" && flag == "zones" {
				return fmt.Errorf(`--cluster-%s %q is not valid: use 1 to 63 letters, digits, "-", "_" and "."`, flag, value)
			}
		}
	}
	if address, err := url.Parse(o.HubAddress); o.HubAddress != "" && (err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil) {
		return errors.New("--hub-address is not valid: give a URL such as https://hub.example.com:6443")
	}
	switch {
	case o.TokenTTL < 0 || o.TokenTTL > maxTokenTTL:
		return fmt.Errorf("--enrolment-ttl %s is not valid: choose up to %s", o.TokenTTL, maxTokenTTL)
	case o.AgentKubeconfig != "" && (o.TokenTTL != 0 || o.NewIdentity):
		return errors.New("an agent with --agent-kubeconfig does not enrol: leave out --enrolment-ttl and --new-identity")
	case o.EnrolmentOut != "" && (o.Image != "" || o.Rules != nil):
		return errors.New("with --enrolment-out no agent is deployed: leave out --agent-image and --rbac, and set the chart's image and rules")
	}
	return nil
}

func readRules(path string) ([]rbacv1.PolicyRule, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	objects, err := manifest.Read(file)
	if err != nil {
		return nil, err
	}
	var rules []rbacv1.PolicyRule
	for _, object := range objects {
		if object.GetKind() != "ClusterRole" {
			return nil, fmt.Errorf("it has a %s: give only ClusterRoles", object.GetKind())
		}
		var role rbacv1.ClusterRole
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &role, true); err != nil {
			return nil, fmt.Errorf("the ClusterRole %s: %w", object.GetName(), err)
		}
		if role.AggregationRule != nil {
			return nil, fmt.Errorf("the ClusterRole %s has an aggregationRule: list its rules instead", role.Name)
		}
		rules = append(rules, role.Rules...)
	}
	if len(rules) == 0 {
		return nil, errors.New("it has no rules: give a ClusterRole that allows the kinds you will propagate")
	}
	return rules, nil
}
