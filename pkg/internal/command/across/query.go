package across

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// Query is the objects that get or describe is asked for.
type Query struct {
	AllNamespaces  bool
	Labels, Fields string
	// Wanted is set by Parse.
	Wanted []Wanted
}

// Wanted is one kind, as the user wrote it, and a name or none.
type Wanted struct{ Kind, Name string }

// Add declares the flags that both commands have.
func (q *Query) Add(c *cobra.Command) {
	c.Flags().BoolVarP(&q.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmdutil.AddLabelSelectorFlagVar(c, &q.Labels)
}

// Parse reads kubectl's arguments, so that a mistake is reported once and not by every member.
func (q *Query) Parse(args []string) error {
	if len(args) == 0 {
		return errors.New("name a kind, such as pods, or objects, such as deployment/web")
	}
	if !strings.Contains(args[0], "/") {
		objects := args[1:]
		if len(objects) == 0 {
			objects = []string{""}
		}
		for _, kind := range resource.SplitResourceArgument(args[0]) {
			for _, name := range objects {
				q.Wanted = append(q.Wanted, Wanted{kind, name})
			}
		}
	} else {
		for _, arg := range args {
			kind, name, _ := strings.Cut(arg, "/")
			if name == "" {
				kind = ""
			}
			q.Wanted = append(q.Wanted, Wanted{kind, name})
		}
	}
	for _, wanted := range q.Wanted {
		switch {
		case wanted.Kind == "" || strings.Contains(wanted.Name, "/"):
			return errors.New("name objects either as KIND NAME… or as KIND/NAME…")
		case wanted.Name != "" && (q.AllNamespaces || q.Labels != "" || q.Fields != ""):
			return errors.New("a name cannot be used with -A or a selector: leave one of them out")
		}
	}
	if _, err := labels.Parse(q.Labels); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if _, err := fields.ParseSelector(q.Fields); err != nil {
		return fmt.Errorf("--field-selector: %w", err)
	}
	return nil
}
