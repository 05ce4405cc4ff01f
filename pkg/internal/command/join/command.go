// Package join is `navarch join`.
package join

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/manifest"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o Options
	var member command.MemberFlags
	var mode, rbacFile string
	c := &cobra.Command{
		Use:     "join NAME --cluster-kubeconfig FILE",
		Short:   "Add a cluster to the fleet, or renew the hub's access to it",
		Example: "  navarch join east --cluster-kubeconfig east.yaml --cluster-region us-east-1",
		Args:    command.ClusterName,
		RunE: func(c *cobra.Command, args []string) (err error) {
			o.Name = args[0]
			if err := o.validate(); err != nil {
				return err
			}
			if !strings.EqualFold(mode, "push") {
				return fmt.Errorf("--mode %s is not supported yet: leave it out, and the hub dials the member", mode)
			}
			if !member.Given() {
				return errors.New("say which cluster to join, with --cluster-kubeconfig FILE or --cluster-context NAME")
			}
			if rbacFile != "" {
				if o.Rules, err = readRules(rbacFile); err != nil {
					return fmt.Errorf("--rbac %s: %w", rbacFile, err)
				}
			}
			hubAPI, err := flags.Hub(c.Context())
			if err != nil {
				return err
			}
			memberAPI, err := member.Connect(c.Context(), flags, o.Name)
			if err != nil {
				return err
			}
			return Join(c.Context(), hubAPI, memberAPI, o, c.OutOrStdout())
		},
	}
	member.Add(c)
	f := c.Flags()
	f.StringVar(&o.Namespace, "cluster-namespace", "", "The namespace for the account in the member and its Secret on the hub (default "+names.DefaultClusterNamespace+")")
	f.StringVar(&o.Provider, "cluster-provider", "", "The member's cloud provider")
	f.StringVar(&o.Region, "cluster-region", "", "The member's region")
	f.StringSliceVar(&o.Zones, "cluster-zones", nil, "The member's zones")
	f.StringVar(&mode, "mode", "push", "push: the hub dials the member")
	f.StringVar(&rbacFile, "rbac", "", "A file of ClusterRoles whose rules limit what the hub may do in the member. Default: anything")
	f.BoolVar(&o.TakeOver, "take-over", false, "Take objects that another hub delivered to this member, when this hub has them too")
	f.BoolVar(&o.DryRun, "dry-run", false, "Check, say what would be made, and change nothing")
	f.DurationVar(&o.Wait, "wait", 5*time.Second, "How long to wait for the manager to find the member ready")
	return c
}

func (o Options) validate() error {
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
			return nil, fmt.Errorf("the ClusterRole %s has an aggregationRule: write its rules out", role.Name)
		}
		rules = append(rules, role.Rules...)
	}
	if len(rules) == 0 {
		return nil, errors.New("it has no rules: give a ClusterRole that allows the kinds you will propagate")
	}
	return rules, nil
}
