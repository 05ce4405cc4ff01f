#!/usr/bin/env bash
# Builds the CLI of a commit in this repository's history: last-release.sh COMMIT OUTPUT
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$1 output=$PWD/$2

if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "The upgrade test builds commit $commit, which this copy of the source does not have." >&2
  echo "Use a git clone with the whole history. In a shallow clone, run: git fetch --unshallow" >&2
  exit 1
fi
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
git archive "$commit" | tar -x -C "$source"
go build -C "$source" -buildvcs=false -ldflags '-s -w' -o "$output" ./cmd/navarch
