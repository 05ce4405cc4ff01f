package resource

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// Query is the objects that get or describe is asked for.
type Query struct {
	AllNamespaces  bool
	Labels, Fields string
	// Files name the objects, in place of arguments.
	Files resource.FilenameOptions

	// Wanted is set by Parse.
	Wanted []Wanted
	args   []string
}

// Wanted is one kind, as the user wrote it, and a name or none. Only a file gives a namespace.
type Wanted struct{ Kind, Name, Namespace string }

// Add declares the flags that both commands have.
func (q *Query) Add(c *cobra.Command) {
	c.Flags().BoolVarP(&q.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmdutil.AddLabelSelectorFlagVar(c, &q.Labels)
	c.Flags().StringSliceVarP(&q.Files.Filenames, "filename", "f", nil, "The objects in this file or folder; - for standard input")
	c.Flags().BoolVarP(&q.Files.Recursive, "recursive", "R", false, "Read the folders' subfolders too")
	c.Flags().StringVarP(&q.Files.Kustomize, "kustomize", "k", "", "The objects of the kustomization in this folder")
}

// Parse reads kubectl's arguments, so that a mistake is reported once and not by every member.
func (q *Query) Parse(args []string, stdin io.Reader) error {
	q.args = args
	switch {
	case q.HasFiles() && (len(args) > 0 || q.AllNamespaces || q.Labels != "" || q.Fields != ""):
		return errors.New("-f and -k name the objects: leave out arguments, -A and selectors")
	case q.HasFiles():
		return q.readFiles(stdin)
	case len(args) == 0:
		return errors.New("name a kind, such as pods, or objects, such as deployment/web, or a file with -f")
	case !strings.Contains(args[0], "/"):
		objects := args[1:]
		if len(objects) == 0 {
			objects = []string{""}
		}
		for _, kind := range resource.SplitResourceArgument(args[0]) {
			for _, name := range objects {
				q.Wanted = append(q.Wanted, Wanted{Kind: kind, Name: name})
			}
		}
	default:
		for _, arg := range args {
			kind, name, _ := strings.Cut(arg, "/")
			if name == "" {
				kind = ""
			}
			q.Wanted = append(q.Wanted, Wanted{Kind: kind, Name: name})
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

// Each calls ask with a namespace and arguments for kubectl's builder. The objects of files are asked for one by one, because a member that
// lacks the kind of one would otherwise return none of them.
func (q *Query) Each(namespace string, ask func(namespace string, args []string) error) error {
	if !q.HasFiles() {
		return ask(namespace, q.args)
	}
	var problems []error
	for _, wanted := range q.Wanted {
		problems = append(problems, wanted.locate(ask(cmp.Or(wanted.Namespace, namespace), []string{wanted.Kind + "/" + wanted.Name})))
	}
	return utilerrors.NewAggregate(problems)
}

// locate adds the namespace to a NotFound error, to tell apart objects that have the same name in different namespaces.
func (w Wanted) locate(err error) error {
	if absent := utilerrors.Reduce(err); w.Namespace != "" && apierrors.IsNotFound(absent) {
		return fmt.Errorf("%w in the namespace %q", absent, w.Namespace)
	}
	return err
}

// SpansNamespaces reports whether objects of one name may have to be told apart by their namespaces.
func (q *Query) SpansNamespaces() bool {
	named := sets.New[string]()
	for _, wanted := range q.Wanted {
		named.Insert(wanted.Namespace)
	}
	// Cluster-scoped objects name none.
	return q.AllNamespaces || named.Delete("").Len() > 1
}

// maxObjects limits the objects in the files, because each one costs a request to every member.
const maxObjects = 1000

// HasFiles reports whether -f or -k was given.
func (q *Query) HasFiles() bool { return len(q.Files.Filenames) > 0 || q.Files.Kustomize != "" }

// readFiles skips the hub's own kinds, so that the user can give the same file of templates and policies that they applied.
func (q *Query) readFiles(stdin io.Reader) error {
	sources, err := q.sources(stdin)
	if err != nil {
		return err
	}
	for _, source := range sources {
		// The version is left out, because members may serve different versions.
		kind := source.GroupVersionKind().GroupKind()
		switch wanted := (Wanted{Kind: kind.String(), Name: source.GetName(), Namespace: source.GetNamespace()}); {
		case !claim.EligibleKind(kind) || slices.Contains(q.Wanted, wanted):
		case wanted.Name == "":
			return fmt.Errorf("%s: a %s has no name", source.File, kind.Kind)
		default:
			q.Wanted = append(q.Wanted, wanted)
		}
	}
	if len(q.Wanted) == 0 {
		return errors.New("the files hold nothing that goes to a member: use kubectl for the hub's own kinds")
	}
	return nil
}

func (q *Query) sources(stdin io.Reader) (sources []command.Source, _ error) {
	if q.Files.Kustomize == "" {
		return command.ReadFiles(q.Files.Filenames, q.Files.Recursive, stdin, maxObjects)
	}
	infos, err := resource.NewLocalBuilder().Unstructured().FilenameParam(false, &q.Files).Flatten().Do().Infos()
	for _, info := range infos {
		sources = append(sources, command.Source{Unstructured: info.Object.(*unstructured.Unstructured), File: q.Files.Kustomize})
	}
	return sources, err
}

// CheckNamespace refuses an object of a file whose namespace differs from -n, as kubectl does.
func (q *Query) CheckNamespace(flags command.Flags) error {
	for _, wanted := range q.Wanted {
		if chosen := *flags.Namespace; chosen != "" && wanted.Namespace != "" && wanted.Namespace != chosen {
			return fmt.Errorf("%s/%s is in the namespace %q, not %q: leave out -n", wanted.Kind, wanted.Name, wanted.Namespace, chosen)
		}
	}
	return nil
}
