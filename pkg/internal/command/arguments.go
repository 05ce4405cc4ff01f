package command

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
)

// OneName is the argument rule of a command that takes a name.
func OneName(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give exactly one name: %s", command.UseLine())
	}
	return nil
}

// ClusterName is the argument rule of a command that takes a member's name.
func ClusterName(command *cobra.Command, args []string) error {
	const maxLength = 48
	if err := OneName(command, args); err != nil {
		return err
	}
	if len(args[0]) > maxLength || len(validation.IsDNS1123Label(args[0])) > 0 {
		return fmt.Errorf("%q is not a valid cluster name: use at most %d lower-case letters, digits and hyphens, with no hyphen at either end", args[0], maxLength)
	}
	return nil
}
