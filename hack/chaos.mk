SEEDS ?= 1 2 3 4 5 6 7 8 9 10
FAULTS ?= 125
QUIET ?= 10s
FUZZTIME ?= 10s
FUZZ ?= .
CHAOS := $(CURDIR)/bin/chaos

# $(call chaos,LABEL,MANAGER,FLAGS) runs the specs with a label against a build of the manager.
chaos = $(CHAOS)/chaos.test -test.timeout=0 -ginkgo.timeout=24h -ginkgo.v -ginkgo.no-color -ginkgo.fail-on-empty -ginkgo.label-filter=$(1) \
  -navarch=$(CHAOS)/navarch -manager=$(CHAOS)/$(2) -logs=$(CHAOS)/logs/$@ $(3)

.PHONY: test-chaos test-chaos-short test-chaos-planted test-race test-race-e2e test-race-chaos race-manager bench-failover fuzz chaos-programs

test-chaos test-chaos-short test-chaos-planted test-race-e2e test-race-chaos bench-failover: export GOGC := 300

test: test-chaos-short

test-chaos: chaos-programs ## Run the fault suite (long); SEEDS='3 7' and FAULTS=N, for each seed, choose the run
	$(call chaos,storm,navarch-manager,-seeds='$(SEEDS)' -faults=$(FAULTS) -quiet=$(QUIET) -silence=45s)

test-chaos-short: chaos-programs ## Run one seed of it, with one fault of each kind
	$(call chaos,storm,navarch-manager,-seeds=$(SEED) -quiet=2s)

test-chaos-planted: chaos-programs ## Show that its checker catches the bugs planted in a copy of the manager
	$(call chaos,planted,planted-manager,-quiet=2s)

test-race: test-race-e2e test-race-chaos ## Run the controllers under the race detector (long; needs a C compiler)

test-race-e2e: race-manager ## Through the end-to-end specs; FOCUS=regexp picks some
	rm -rf $(CHAOS)/races && mkdir $(CHAOS)/races
	E2E_MANAGER=$(CHAOS)/race-manager GORACE=log_path=$(CHAOS)/races/race $(E2E) --label-filter='!long' $(E2E_FLAGS) ./test/e2e
	@! grep -r '' $(CHAOS)/races

test-race-chaos: chaos-programs race-manager ## Through one seed of faults
	$(call chaos,storm,race-manager,-seeds=$(SEED) -faults=$(FAULTS) -quiet=2s)

race-manager:
	CGO_ENABLED=1 go build -race -ldflags '-s -w' -o $(CHAOS)/race-manager ./cmd/navarch-manager

bench-failover: chaos-programs ## Measure the time from a member's death to replicas ready elsewhere, at default settings (5 minutes)
	$(call chaos,timing,navarch-manager)

chaos-programs:
	go build -ldflags '-s -w' -o $(CHAOS)/ ./cmd/...
	go test -c -vet=off -tags chaos -ldflags '-s -w' -o $(CHAOS)/chaos.test ./test/chaos

fuzz: ## Fuzz each parser for FUZZTIME; FUZZ=regexp picks some
	hack/fuzz.sh '$(FUZZTIME)' '$(FUZZ)'
