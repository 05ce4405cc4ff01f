SCENARIO ?= phases
BENCH_FLAGS ?=

.PHONY: bench

bench: build ## Measure the manager on a sandbox; SCENARIO=phases|restart|fairness|failover|freshness|members|large, and BENCH_FLAGS
	go run ./hack/bench $(BENCH_FLAGS) $(SCENARIO)
