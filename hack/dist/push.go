package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// parseRepository is strict, so that a name with no registry does not go to Docker Hub by accident.
func parseRepository(target string) (name.Repository, error) {
	repository, err := name.NewRepository(target, name.StrictValidation)
	if err != nil || strings.Contains(target, "://") {
		return repository, fmt.Errorf("%q is not a registry and a repository with no tag: give one such as IMAGE=registry.example.com/navarch, and the tag as VERSION", target)
	}
	return repository, nil
}

// push signs in as Docker or Podman would. It asks for the right to push before it spends minutes on building.
func (r *release) push(ctx context.Context, target string) error {
	repository, err := parseRepository(target)
	if err != nil {
		return err
	}
	tag := repository.Tag(r.version)
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, http.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s: %w\ncheck the name, and sign in with `docker login %s` or `podman login`", target, err, repository.RegistryStr())
	}
	index, err := r.index(ctx)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf(`Pushed %[1]s (%[2]s). Install it with:

  helm install navarch charts/navarch -n navarch-system --create-namespace --wait --set images.manager=%[1]s
`, tag, digest)
	return nil
}
