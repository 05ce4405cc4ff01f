# The specs of what a member's own controllers do. Those that need the manager to be what dials have the label push.
CORE_SPECS := journey|delivery_[a-z]+|drift|namespaces|aggregation[a-z_]*|capacity[a-z_]*|ordering|nodelifecycle|toleration|custom_kinds|pause

.PHONY: test-pull bench-agent

test-pull: export GOGC := 300
test-pull: ## Run the core end-to-end specs with every member in pull mode (long); FOCUS=regexp picks some
	E2E_PULL='member1 member2 member3' $(E2E) --label-filter='!long && !push' --focus-file='/($(CORE_SPECS))_test.go' $(E2E_FLAGS) ./test/e2e

bench-agent: ## Measure an idle agent's memory (two minutes)
	go test ./pkg/internal/agent -run '^$$' -bench IdleAgent -benchtime 1x
