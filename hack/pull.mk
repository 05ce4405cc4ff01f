# The specs that cover the per-member controllers.
CORE_SPECS := journey|delivery_[a-z]+|drift|namespaces|aggregation[a-z_]*|capacity[a-z_]*|ordering|nodelifecycle|toleration|custom_kinds|pause|dependencies|overrides|tenants
# Those of them that need push mode, because they use the hub's account in a member or the manager's metrics for it.
PUSH_SPECS := first apply|is named by field and manager|a kind that cannot be read|Pods or quotas may not be read|renews a paused member|needed by an empty hub

.PHONY: test-pull test-pull-short bench-agent

test: test-pull-short

test-pull test-pull-short: export GOGC := 300
test-pull: ## Run the core end-to-end specs with every member in pull mode (long); FOCUS=regexp picks some
	E2E_MODE=pull $(E2E) --label-filter='!long' --skip='$(PUSH_SPECS)' --focus-file='/($(CORE_SPECS))_test.go' $(E2E_FLAGS) ./test/e2e

test-pull-short: ## Run the first user's journey with every member in pull mode
	E2E_MODE=pull $(E2E) --procs=1 --focus-file='/journey_test.go' $(E2E_FLAGS) ./test/e2e

bench-agent: ## Measure an idle agent's memory (two minutes)
	go test ./pkg/internal/cluster/agent -run '^$$' -bench IdleAgent -benchtime 1x
