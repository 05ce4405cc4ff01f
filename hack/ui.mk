.PHONY: test-ui

test-ui: ## Test the dashboard in Chromium, and the monitoring files in Prometheus (long); FOCUS=regexp picks specs
	@for program in chromium prometheus promtool; do command -v $$program >/dev/null || \
	  { echo "$$program is not on PATH. On Debian: apt-get install chromium prometheus" >&2; exit 1; }; done
	go test -tags browser -count=1 -timeout=30m -ldflags '-s -w' ./test/ui -ginkgo.v -ginkgo.no-color -ginkgo.fail-on-empty -ginkgo.focus='$(FOCUS)' -v
