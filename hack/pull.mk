# The specs of what a member's own controllers do.
CORE_SPECS := journey|delivery_[a-z]+|drift|namespaces|aggregation[a-z_]*|capacity[a-z_]*|ordering|nodelifecycle|toleration|custom_kinds|pause|dependencies|overrides|tenants
# Those among them that rest on the hub's own account in a member, or on the manager's metrics for it.
PUSH_SPECS := first apply|is named by field and manager|a kind that cannot be read|Pods or quotas may not be read|reports a bad policy|renews a paused member|needed by an empty hub

.PHONY: test-pull bench-agent

test-pull: export GOGC := 300
test-pull: ## Run the core end-to-end specs with every member in pull mode (long); FOCUS=regexp picks some
	E2E_MODE=pull $(E2E) --label-filter='!long' --skip='$(PUSH_SPECS)' --focus-file='/($(CORE_SPECS))_test.go' $(E2E_FLAGS) ./test/e2e

bench-agent: ## Measure an idle agent's memory (two minutes)
	go test ./pkg/internal/agent -run '^$$' -bench IdleAgent -benchtime 1x
