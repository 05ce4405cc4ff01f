PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE ?=
FORM ?=
HELM ?= "$$(go run ./cmd/navarch sandbox which helm)"
DIST := bin/dist -version '$(VERSION)' -platforms '$(PLATFORMS)'

.PHONY: dist push test-dist test-chart chart-host chart-host-down bin/dist bin/host chart-tools

dist: bin/dist ## Build the CLI's archives, the image, the chart packages and their checksums into dist/
	rm -rf dist
	$(DIST) -helm $(HELM) all dist

push: bin/dist ## Build the image and push it: make push IMAGE=registry.example.com/navarch
	@$(DIST) push '$(IMAGE)'

test-dist: ## Test the release tool, against a registry on loopback
	HELM=$(HELM) PLATFORMS=$$(go env GOOS)/$$(go env GOARCH) go test -C hack/dist -count=1 .

test-chart: chart-tools ## Install the chart on a real kubelet, as root (long); FORM=label and FOCUS=regexp pick specs
	go test -c -tags chart -ldflags '-s -w' -o bin/chart.test ./test/chart
	bin/host run bin/chart.test -test.timeout=90m -ginkgo.timeout=88m -ginkgo.v -ginkgo.no-color -ginkgo.fail-on-empty \
	  -ginkgo.label-filter='$(FORM)' -ginkgo.focus='$(FOCUS)'

chart-host: chart-tools ## Start test-chart's host and keep it, or load a new image into it; then use bin/host exec
	bin/host up

chart-host-down: bin/host ## Stop that host and delete its data
	bin/host down

chart-tools: bin/dist bin/host
	hack/node-packages.sh

bin/dist:
	@go build -C hack/dist -buildvcs=false -o ../../$@ .

bin/host:
	@go build -buildvcs=false -ldflags '-s -w' -o $@ ./test/chart/host
