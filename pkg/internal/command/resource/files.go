package resource

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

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
