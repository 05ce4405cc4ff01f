#!/usr/bin/env bash
# Prints the path of helm or coredns, getting the pinned release if need be.
set -euo pipefail
name=${1:-}
case $name in
  helm) version=4.2.0 conda=kubernetes-helm module=helm.sh/helm/v4/cmd/helm ;;
  coredns) version=1.8.4 conda=coredns module=github.com/coredns/coredns ;;
  *) echo "usage: $0 helm|coredns" >&2; exit 2 ;;
esac
dir=${XDG_CACHE_HOME:-$HOME/.cache}/navarch/$name-$version

if [[ ! -x $dir/bin/$name ]]; then
  { command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$conda=$version"; } >&2 ||
    GOBIN=$dir/bin go install "$module@v$version" >&2
fi
echo "$dir/bin/$name"
