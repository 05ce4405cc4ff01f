.PHONY: bench-fit

bench-fit: ## Measure fitting 1,000 members, summarising 5,000 Nodes, and the Pod cache (a minute)
	go test -p 1 ./pkg/internal/fit ./pkg/internal/member -run '^$$' -bench 'Estimate|Summarize|PodCache'
