FIRST ?= 0
SEQUENCES ?= 1000
DIFFERENTIAL_FLAGS ?=

.PHONY: test-differential test-differential-short
test: test-differential-short
test-differential test-differential-short: export GOGC := 300
test-differential-short: SEQUENCES := 60

test-differential-short: ## Compare the hub with one cluster over a few sequences of edits
test-differential: ## Compare them over 1,000 sequences (long); SEED, FIRST and SEQUENCES choose the run
test-differential test-differential-short:
	go test -tags differential -count=1 -vet=off -timeout=0 -ldflags '-s -w' ./test/differential -v -ginkgo.v -ginkgo.no-color -ginkgo.timeout=24h \
	  -seed=$(SEED) -first=$(FIRST) -sequences=$(SEQUENCES) $(DIFFERENTIAL_FLAGS)
