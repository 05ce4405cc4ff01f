// Package explain is `navarch explain`. It reads the hub alone, and makes do with a tenant's rights.
package explain

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
	"github.com/navarch-io/navarch/pkg/internal/whatif"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use:     "explain KIND/NAME",
		Short:   "Show which policy has an object and why, and each member's verdict, capacity, share and overrides",
		Example: "  navarch explain deployment/web -n shop",
		RunE: func(c *cobra.Command, args []string) error {
			kind, name, err := command.KindAndName(args)
			if err != nil {
				return err
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			target, err := command.Resolve(api, kind, namespace, name)
			if err != nil {
				return err
			}
			found, err := Read(c.Context(), api, target.Ref)
			switch {
			case err != nil:
				return api.Explain(err)
			case format != "":
				return format.Print(c.OutOrStdout(), found)
			}
			return found.print(c.OutOrStdout())
		},
	}
	format.Add(c)
	return c
}

// Read works out why an object is where it is.
func Read(ctx context.Context, api *server.Server, ref names.Ref) (*Report, error) {
	kinds, err := catalog.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	simulation, err := whatif.New(ctx, whatif.NewHub(api), kinds, ref.Namespace)
	if err != nil {
		return nil, err
	}
	fate, err := simulation.Claim(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case fate.Unreadable != nil && fate.Stored == nil:
		return nil, fate.Unreadable
	case fate.Template == nil && fate.Stored == nil:
		return nil, fmt.Errorf("the hub has no %s: check the name, and -n", ref)
	}
	passedOver := simulation.PassedOver(fate)
	simulation.World.Survey = true
	simulation.Place(ctx, fate)
	copies, err := simulation.Copies(ctx, fate, fate.Binding)
	if err != nil {
		return nil, err
	}
	return describe(simulation, fate, passedOver, copies), nil
}
