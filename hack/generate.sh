#!/usr/bin/env bash
# Regenerates crds/, the deep copies and the reference pages. With --check it changes nothing, and fails if they are out of date.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/crds"

go build -C hack/controller-gen -o "$PWD/bin/controller-gen" sigs.k8s.io/controller-tools/cmd/controller-gen
# Without Karmada's descriptions: hack/crdgen/overlay has ours.
bin/controller-gen crd:maxDescLen=0,allowDangerousTypes=true output:crd:dir="$scratch/raw" \
  paths=github.com/karmada-io/api/{apps/v1alpha1,cluster/v1alpha1,config/v1alpha1,policy/v1alpha1,remedy/v1alpha1,work/...} paths=./pkg/apis/... \
  paths=sigs.k8s.io/cluster-inventory-api/apis/v1alpha1
bin/controller-gen object paths=./pkg/apis/... output:object:dir="$scratch"
go run ./hack/crdgen "$scratch/raw" "$scratch/crds"
go run ./hack/apidoc "$scratch/crds" > "$scratch/api.md"
go run ./hack/clidoc > "$scratch/cli.md"

if [[ ${1:-} == --check ]]; then
  { diff -r -x admission -x roles -x flowcontrol -x '*.go' crds "$scratch/crds" && diff {pkg/apis/v1alpha1,"$scratch"}/zz_generated.deepcopy.go &&
    diff {docs/reference,"$scratch"}/api.md && diff {docs/reference,"$scratch"}/cli.md; } ||
    { echo "Generated files are out of date: run make generate" >&2; exit 1; }
else
  rm -f crds/*.yaml
  cp "$scratch"/crds/*.yaml crds/
  cp "$scratch/zz_generated.deepcopy.go" pkg/apis/v1alpha1/
  cp "$scratch"/{api,cli}.md docs/reference/
fi
