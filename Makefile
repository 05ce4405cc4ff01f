SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help
export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -X github.com/navarch-io/navarch/pkg/internal/kube/version.stamped=$(VERSION)
# Property tests draw the same cases on every run. Try others with `make test-unit SEED=7`.
SEED ?= 1
FOCUS ?=
RACE ?= -race
# How many packages are built or tested at once. Each package of controller tests runs one or two API servers.
TEST_PACKAGES ?= $(shell cores=$$(getconf _NPROCESSORS_ONLN); echo $$((cores < 4 ? cores : 4)))
# Specs mostly wait, so several processes run them, each with a sandbox of its own.
PROCS ?= $(if $(FOCUS),1,3)
E2E := go tool ginkgo run --procs=$(PROCS) --timeout=80m --no-color --fail-on-empty --focus='$(FOCUS)'

.PHONY: help build demo demo-down test test-unit test-e2e test-long test-skew bench-nodes lint vet generate check-generated clean

# A higher GOGC saves much time in the compiler and in the API servers that the specs run.
vet test-unit test-e2e test-long test-skew: export GOGC := 300

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build navarch and navarch-manager into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## Start a sandbox, apply examples/ and show the result
	@hack/demo.sh

demo-down: build ## Stop the demo's sandbox and delete its data
	bin/navarch sandbox down

test: test-unit test-dist test-e2e ## Run the tests, getting the programs that they need

# The controller tests need etcd and kube-apiserver. They are fetched first, so that several packages do not each fetch them.
# The tests of a script's memory limit cannot run with the race detector, so they run last, without it.
test-unit: ## Run the unit and controller tests with the race detector, which needs a C compiler; RACE= runs them without
	@[ -z '$(RACE)' ] || command -v "$$(go env CC)" >/dev/null || \
	  { echo "The race detector needs a C compiler. Install one (on Debian: apt-get install gcc libc6-dev), or add RACE= to this command." >&2; exit 1; }
	go build -ldflags '-s -w' -o bin/e2e/ ./cmd/navarch
	for program in etcd kube-apiserver; do bin/e2e/navarch sandbox which $$program >/dev/null; done
	CGO_ENABLED=$(if $(RACE),1,0) GORACE=atexit_sleep_ms=0 RAPID_SEED=$(SEED) RAPID_NOFAILFILE=true \
	  go test $(RACE) -p $(TEST_PACKAGES) -vet=off -ldflags '-s -w' -timeout=20m $$(go list ./... | grep -v /test/e2e)
	go test -vet=off -ldflags '-s -w' ./pkg/internal/interpreter/lua -ginkgo.fail-on-empty -ginkgo.focus-file=memory_test.go

test-e2e: ## Run the end-to-end specs; FOCUS=regexp picks some
	$(E2E) --label-filter='!long' $(E2E_FLAGS) ./test/e2e

test-long: ## Run the end-to-end specs that are too slow for every change; FOCUS=regexp picks some
	$(E2E) --label-filter=long $(E2E_FLAGS) ./test/e2e

test-skew: ## Run the specs that depend on API server behaviour against the oldest Kubernetes supported (long)
	E2E_KUBERNETES_VERSION=1.30.3 $(E2E) --label-filter=skew $(E2E_FLAGS) ./test/e2e

bench-nodes: ## Measure the requests that 5,000 Nodes cost a provider (a minute)
	go test ./pkg/internal/node/permember/nodelifecycle -run '^$$' -bench Round -benchtime 1x

# The linter's cache names files by their absolute path, so checkouts must not share one.
lint: ## Run golangci-lint
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $$(hack/golangci-lint.sh) run ./...
	cd hack/dist && GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $$(../golangci-lint.sh) run ./...

vet: ## Type-check the source
	go vet -tags browser,chaos,chart,differential,upgrade ./...
	go vet -C hack/dist ./...

generate: ## Regenerate crds/ and the deep copies
	hack/generate.sh

check-generated: ## Fail if generated files or go.mod are out of date
	hack/generate.sh --check
	go mod tidy -diff
	go mod tidy -C hack/dist -diff

clean: ## Remove what was built
	rm -rf bin dist

include $(wildcard hack/*.mk)
