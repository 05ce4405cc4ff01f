#!/usr/bin/env bash
# Prints the path of the pinned golangci-lint, getting it if need be.
set -euo pipefail
version=2.12.2
dir=${XDG_CACHE_HOME:-$HOME/.cache}/navarch/golangci-lint-$version

if golangci-lint version 2>/dev/null | grep -q "version $version"; then
  command -v golangci-lint
  exit
fi
if [[ ! -x $dir/bin/golangci-lint ]]; then
  { command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "golangci-lint=$version"; } >&2 ||
    GOBIN=$dir/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" >&2
fi
echo "$dir/bin/golangci-lint"
