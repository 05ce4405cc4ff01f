# The commit of the last release, from which an upgrade must work.
LAST_RELEASE := 405c808d0c8a1f75851d74ce238b913ffc09a2ff
UPGRADE := bin/upgrade

.PHONY: test-upgrade upgrade-programs

test: test-upgrade

test-upgrade: export GOGC := 300
test-upgrade: upgrade-programs ## Upgrade a working fleet that the last release made; needs the git history
	cd test/upgrade && $(CURDIR)/$(UPGRADE)/upgrade.test -test.timeout=0 -ginkgo.timeout=30m -ginkgo.v -ginkgo.no-color \
	  -old=$(CURDIR)/$(UPGRADE)/$(LAST_RELEASE)/navarch -new=$(CURDIR)/$(UPGRADE)/navarch

upgrade-programs: $(UPGRADE)/$(LAST_RELEASE)/navarch
	go build -ldflags '-s -w' -o $(UPGRADE)/ ./cmd/navarch
	go test -c -vet=off -tags upgrade -ldflags '-s -w' -o $(UPGRADE)/upgrade.test ./test/upgrade

$(UPGRADE)/%/navarch:
	hack/last-release.sh $* $@
