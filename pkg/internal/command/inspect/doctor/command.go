// Package doctor is `navarch doctor`.
package doctor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// examiner holds what the checks share. They run in parallel, and must not change it.
type examiner struct {
	stuckAfter, wait time.Duration

	hub   *server.Server
	kinds *discovery.Snapshot
	// members dials each member once, for all the checks that need it.
	members func() ([]dialledMember, error)
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var e examiner
	var format command.Format
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Check the hub and its members, and say how to fix each problem",
		Long: "Check the hub, its CRDs, the manager, certificates, each member's reachability, rights and version, removals that the brake holds, deletions that are stuck,\n" +
			"copies that have no Work, policies that match nothing, rules that do not compile, tenants without Pod Security and credentials that are exposed.\n" +
			"Each finding comes with its remedy.\n\n" +
			"The exit code is 0 if all is well, 1 if there are only warnings, and 2 if there is an error.",
		Example: "  navarch doctor\n  navarch doctor -o json",
		Args:    cobra.ArbitraryArgs,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 || e.stuckAfter < 0 || e.wait <= 0 {
				return command.Exit{Code: exitErrors, Err: errors.New("doctor takes no arguments, and its durations cannot be negative: see `navarch doctor --help`")}
			}
			found := e.run(c.Context(), flags)
			if err := command.Show(format, c.OutOrStdout(), found, printReport); err != nil {
				return command.Exit{Code: exitErrors, Err: err}
			}
			return found.exit()
		},
	}
	command.ExitOnFlagError(c, exitErrors)
	c.Flags().DurationVar(&e.stuckAfter, "stuck-after", 5*time.Minute, "How long a deletion may take before it counts as stuck")
	c.Flags().DurationVar(&e.wait, "wait", 10*time.Second, "How long to wait for a sign of a manager that holds no Lease")
	format.Add(c)
	return c
}

func (e *examiner) run(ctx context.Context, flags command.Flags) report {
	if err := e.connect(ctx, flags); err != nil {
		failed := &check{Name: "hub"}
		failed.add(failure, "the hub", err.Error(), "Fix this first, because nothing else could be checked.")
		return report{Checks: []*check{failed.close()}}
	}
	e.members = sync.OnceValues(func() ([]dialledMember, error) { return e.dial(ctx) })

	var found report
	var all sync.WaitGroup
	for _, one := range []struct {
		name string
		run  func(context.Context, *check) error
	}{
		{"hub", e.checkHub}, {"crds", e.checkInstall}, {"manager", e.checkManager}, {"certificates", e.checkCertificates},
		{"members", e.checkMembers}, {"rights", e.checkRights}, {"versions", e.checkVersions},
		{"deletions", e.checkDeletions}, {"strays", e.checkStrays},
		{"policies", e.checkPolicies}, {"rules", e.checkRules}, {"tenants", e.checkTenants}, {"credentials", e.checkCredentials},
	} {
		result := &check{Name: one.name}
		found.Checks = append(found.Checks, result)
		all.Go(func() {
			// A check that could not run is a warning, because its result is unknown.
			if err := one.run(ctx, result); apierrors.IsForbidden(err) {
				result.add(warning, "not checked", err.Error(), "Run doctor with an administrator's credentials.")
			} else if err != nil {
				result.add(warning, "not checked", e.hub.Explain(err).Error(), "Fix the other findings, and run doctor again.")
			}
			result.close()
		})
	}
	all.Wait()
	return found
}

// connect does not require every CRD, so that doctor can examine a hub that lacks one.
func (e *examiner) connect(ctx context.Context, flags command.Flags) (err error) {
	e.hub, err = flags.Hub(ctx)
	if err != nil {
		return err
	}
	if _, err := hub.ReadIdentity(ctx, e.hub); err != nil && !apierrors.IsForbidden(err) {
		return e.hub.Explain(err)
	}
	e.kinds, err = discovery.New(e.hub.Typed.DiscoveryClient).Refresh(ctx, 0)
	return e.hub.Explain(err)
}
