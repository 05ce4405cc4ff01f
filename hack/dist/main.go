// Command dist makes a release, with no container engine. Run it from the top of the repository, through hack/release.mk.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
)

const usage = `usage: dist [flags] all FOLDER         the archives, the image, the chart packages and their checksums
       dist [flags] image FILE         the image, as an OCI archive
       dist [flags] push REPOSITORY    the image, to a registry`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var r release
	flag.StringVar(&r.version, "version", "", "the version to stamp in, which is also the image's tag")
	flag.StringVar(&r.repository, "repository", "ghcr.io/navarch-io/navarch", "the image's name in its archive")
	flag.StringVar(&r.helm, "helm", "helm", "the program that packages the chart")
	flag.BoolVar(&r.quick, "quick", false, "share the build cache of `go build`, and do not compress: for tests")
	platforms := flag.String("platforms", "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64", "what to build for; the image has those of Linux")
	flag.Parse()
	action, known := map[string]func(context.Context, string) error{"all": r.all, "image": r.writeImage, "push": r.push}[flag.Arg(0)]
	if !known || flag.NArg() != 2 {
		return errors.New(usage)
	}
	if !validTag.MatchString(r.version) {
		return fmt.Errorf("the version %q cannot be an image's tag: give one such as VERSION=v1.2.3", r.version)
	}
	var err error
	r.platforms, err = parsePlatforms(*platforms)
	if err != nil {
		return err
	}
	return action(ctx, flag.Arg(1))
}
