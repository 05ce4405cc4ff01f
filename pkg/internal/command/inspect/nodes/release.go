package nodes

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
)

func releaseCommand(flags command.Flags) *cobra.Command {
	return &cobra.Command{
		Use:   "release MEMBER",
		Short: "Allow the cleanup of a member's unready Nodes, which the breaker has stopped",
		Long: "The breaker stops the cleanup of Nodes when too many fail at once. This command releases it for one day, for the member's Nodes that are unready now.\n" +
			"All other rules still apply. The release does not cover Nodes that fail later.",
		Args: command.OneName,
		RunE: func(c *cobra.Command, args []string) error {
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			if err := command.AnnotateCluster(c.Context(), api, args[0], v1alpha1.ReleaseBreakerAnnotation, time.Now().UTC().Format(time.RFC3339)); apierrors.IsNotFound(err) {
				return command.NoMemberError(args[0])
			} else if err != nil {
				return api.Explain(err)
			}
			fmt.Fprintf(c.OutOrStdout(), "The breaker of %s is released for the Nodes that are unready now. Follow them with `navarch nodes`.\n", args[0])
			return nil
		},
	}
}
