#!/usr/bin/env bash
# Usage: hack/fuzz.sh TIME REGEXP. Fuzzes each matching target for that time.
# An input that fails is saved in the package's testdata/fuzz, where `go test` runs it from then on.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/bin/fuzz ran=0 failed=0

for package in $(grep -rl --include='*_test.go' '^func Fuzz' pkg | xargs -n1 dirname | sort -u); do
  targets=$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' "$package"/*_test.go | grep -E "$2") || continue
  # `go test -fuzz` would instrument every dependency too, which takes minutes. This is its flag, for our package alone.
  go test -c -vet=off -gcflags=-d=libfuzzer -ldflags='-s -w' -o "$out/test" "./$package"
  for target in $targets; do
    echo "$package $target"
    ran=1
    (cd "$package" && "$out/test" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="$1" -test.fuzzminimizetime=200x -test.fuzzcachedir="$out/$package") || failed=1
  done
done
((ran)) || { echo "no fuzz target matches $2" >&2; exit 1; }
exit "$failed"
