package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// index has an image for each Linux platform.
func (r *release) index(ctx context.Context) (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	for _, p := range r.platforms {
		if p.os != "linux" {
			continue
		}
		image, err := r.image(ctx, p)
		if err != nil {
			return nil, err
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}}})
	}
	if len(images) == 0 {
		return nil, errors.New("the image needs a Linux platform: add one such as linux/amd64 to PLATFORMS")
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

// image has no base, so making it takes no registry.
func (r *release) image(ctx context.Context, p platform) (v1.Image, error) {
	manager, err := r.build(ctx, p, "navarch-manager")
	if err != nil {
		return nil, err
	}
	level := gzip.DefaultCompression
	if r.quick {
		level = gzip.NoCompression
	}
	var layers []v1.Layer
	for _, entries := range [][]entry{baseFiles(), {{name: "usr/local/bin/navarch-manager", mode: 0o755, data: manager}}} {
		data, err := tarGzip(level, entries...)
		if err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/local/bin/navarch-manager"},
			Env:        []string{"PATH=/usr/local/bin"},
			// The user is a number, because runAsNonRoot cannot check a name.
			User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title": "navarch", "org.opencontainers.image.version": r.version,
				"org.opencontainers.image.source": "https://github.com/navarch-io/navarch",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layers...)
}

// baseFiles takes its authorities from Mozilla's list, and not from the machine, which may trust private ones.
func baseFiles() []entry {
	var roots []byte
	for root := range bundle.Roots() {
		// PEM cannot say that an authority is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	entries := []entry{{name: "tmp/", mode: 0o1777}}
	for _, folder := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		entries = append(entries, entry{name: folder, mode: 0o755})
	}
	return append(entries,
		entry{name: "etc/passwd", mode: 0o644, data: []byte("nonroot:x:65532:65532::/tmp:/nonexistent\n")},
		entry{name: "etc/group", mode: 0o644, data: []byte("nonroot:x:65532:\n")},
		entry{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: roots})
}

// writeImage writes an OCI archive.
func (r *release) writeImage(ctx context.Context, path string) error {
	index, err := r.index(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "navarch-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	err = folder.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name": r.repository + ":" + r.version, "org.opencontainers.image.ref.name": r.version,
	}))
	if err != nil {
		return err
	}
	var entries []entry
	files := os.DirFS(dir)
	err = fs.WalkDir(files, ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		entries = append(entries, entry{name: name, mode: 0o644, data: data})
		return err
	})
	if err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writeTar(out, entries...), out.Close())
}
