.PHONY: bench-fit

bench-fit: ## Measure fitting 1,000 members, summarising 5,000 Nodes, and the Pod cache (a minute)
	go test -p 1 ./pkg/internal/pipeline/place/estimator ./pkg/internal/cluster/member -run '^$$' -bench 'Estimate|Summarize|PodCache'
