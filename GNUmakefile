VERSION := 0.1.0
MIRROR  ?= $(HOME)/.terraform.d/plugins
SOURCES := terraform.local/pve-k8s/pve

# As in a release, so that the tested binary is the shipped one and all targets share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# Programs come from PATH. Those that are missing or too old are fetched into .tools/bin.
FETCH      := go run ./internal/tools/fetch
KUBERNETES := etcd kube-apiserver kube-controller-manager
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"

GAPS   := $(CURDIR)/.tools/test-gaps
# go test starts packages in this order: the two longest, then those that mostly wait, which fit in beside them.
PACKAGES = ./internal/test/module ./internal/test/daytwo ./internal/tools/bench ./internal/pve/ceph ./internal/client/... \
	./internal/cluster/rollout ./internal/node ./internal/node/snapshot ./internal/test/faults ./internal/test/... ./internal/distro/firstboot ./...
TESTED  = bin/terraform-provider-pve
GOTEST  = $(WITH_TOOLS) TESTENV_PROVIDER="$(CURDIR)/$(TESTED)" TESTENV_GAPS="$(GAPS)" $(LEND) go test -count=1 -vet=off
DOCS   := PATH="$(CURDIR)/.tools/bin/newest:$$PATH" CHECKPOINT_DISABLE=1 go run github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0 generate --provider-name pve

# Each test runs in its own package's folder, so a relative path would mean something else to each.
ifneq ($(PVE_CONFORMANCE_DIR),)
override PVE_CONFORMANCE_DIR := $(if $(filter /%,$(firstword $(PVE_CONFORMANCE_DIR))),,$(CURDIR)/)$(PVE_CONFORMANCE_DIR)
export PVE_CONFORMANCE_DIR
endif
unexport TESTENV_REAL_CLUSTER

.PHONY: build tools test test-gaps faults fuzz race testacc e2e conformance peers bench demo install snapshot release test-release test-upgrade docs docs-check lint
.NOTPARALLEL:

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ . ./internal/pvesim/cmd/pvesim

tools:
	$(FETCH) tofu terraform newest/terraform $(KUBERNETES) etcdctl kubeadm kubectl talosctl shellcheck sshd ssh-agent

# Many tests wait more than they work, so more of them run at once than there are cores. Many more would
# be slower: each one at once needs a Kubernetes control plane. Through LEND, all packages share those.
# Linking 90 test binaries is a tenth of the work, and takes 40% less with no symbol table and fewer collections.
test: export GOGC ?= 400
test: LEND = go run ./internal/test/testenv/kubeenv/lend
test: build tools
	@mkdir -p .tools && : >"$(GAPS)"
	$(GOTEST) -ldflags=-s -timeout 2h -p 3 -parallel 3 $(TESTARGS) $(PACKAGES)
	@sort -u "$(GAPS)"
	@test -n "$$PVE_CONFORMANCE_DIR" || echo "PVE_CONFORMANCE_DIR is not set: the schema check and the replay of recordings did not run."

# Runs the tests that the last `make test` listed as not run in full. Whatever they still lack fails them.
test-gaps:
	@test -f "$(GAPS)" || { echo "Run make test first."; exit 1; }
	test ! -s "$(GAPS)" || CI=true $(GOTEST) -timeout 2h -p 3 -parallel 3 $(TESTARGS) \
		-run "^($$(awk '{ sub("/.*", "", $$2); print $$2 }' "$(GAPS)" | sort -u | paste -sd '|' -))$$" $$(cut -d ' ' -f 1 "$(GAPS)" | sort -u)

# Every fault at every write. One case: make faults CASE=pool/create/POST_pools/killed
# Then random walks. One walk: make faults CASE=none WALK_SEEDS=7 WALK_STEPS=60
faults: WALK_SEEDS ?= 3,5,8,9
faults: WALK_STEPS ?= 30
faults: build
	$(FETCH) tofu $(KUBERNETES)
	cd internal/test/faults && FAULTS=all $(GOTEST) -timeout 2h -parallel 4 -run 'TestEveryWriteSurvivesAFault/$(CASE)' $(TESTARGS)
	WALK_SEEDS=$(WALK_SEEDS) WALK_STEPS=$(WALK_STEPS) $(GOTEST) -timeout 2h -parallel 2 -run TestARandomWalk $(TESTARGS) ./internal/test/daytwo ./internal/test/module

# The packages that share memory between goroutines, and runs in which the provider does much at once.
RACE_PACKAGES := ./internal/client/proxmox ./internal/client/ssh ./internal/client/kube ./internal/cluster/rollout
RACE_RUNS     := TestTheKubeadmExampleHasCephAndHA|TestAResizeRollsControlPlanesAloneAndWorkersInPairs|TestCreatesInFlightReserveMemory
race: TESTED = .tools/race/terraform-provider-pve
race: export GOMAXPROCS ?= 4
race: tools
	CGO_ENABLED=1 go build -race -ldflags '-s -w' -o $(TESTED) .
	CGO_ENABLED=1 $(GOTEST) -race $(RACE_PACKAGES)
	CGO_ENABLED=1 $(GOTEST) -race -run '^($(RACE_RUNS))$$' ./internal/test/module ./internal/test/daytwo ./internal/node

# Creates and destroys things on the cluster that PVE_ENDPOINT and PVE_API_TOKEN name. docs/guides/testing.md lists the
# other variables. One scenario: make testacc CASE=pool. There is no timeout, since one would skip the cleanup.
testacc: build
	$(FETCH) tofu terraform $(KUBERNETES)
	TESTENV_REAL_CLUSTER=true $(GOTEST) -v -timeout 0 -run '^TestAcc$$/$(CASE)' $(TESTARGS) ./internal/test/acceptance

# Boots real guests. It needs root, cgroup v1, micromamba, and the Debian packages that docs/guides/testing.md lists.
# KUBE_VIP is the path of a static kube-vip, to announce the API's address in place of haproxy.
e2e: build
	$(FETCH) tofu
	internal/test/e2e/image/build.sh .tools/e2e
	internal/test/e2e/uefi/build.sh .tools/e2e
	KUBE_VIP="$(abspath $(KUBE_VIP))" $(GOTEST) -tags e2e -v -timeout 2h -exec 'unshare --net' $(TESTARGS) ./internal/test/e2e

conformance:
	@test -n "$$PVE_CONFORMANCE_DIR" || { echo "Set PVE_CONFORMANCE_DIR to the folder that holds schema/ and recorded/."; exit 1; }
	$(GOTEST) -v ./internal/pvesim/conformance

# Runs bpg's provider and Telmate's against the simulator, and takes their VMs over.
peers:
	@test -f "$(BPG)" -a -f "$(TELMATE)" || { echo "Name both provider binaries: make peers BPG=path TELMATE=path"; exit 1; }
	$(MAKE) build
	$(FETCH) tofu terraform
	BPG="$(abspath $(BPG))" TELMATE="$(abspath $(TELMATE))" $(GOTEST) -tags peers -parallel 6 $(TESTARGS) ./internal/test/peers

# BPG and TELMATE are the paths of the peers' binaries. BENCHARGS=-h lists the flags.
bench: build
	$(FETCH) tofu
	go run ./internal/tools/bench -bpg "$(BPG)" -telmate "$(TELMATE)" $(BENCHARGS)

demo: build
	$(FETCH) tofu $(KUBERNETES)
	@go run ./internal/tools/demo

install: build
	for source in $(SOURCES); do \
		dir="$(MIRROR)/$$source/$(VERSION)/$$(go env GOOS)_$$(go env GOARCH)"; \
		mkdir -p "$$dir" && install bin/terraform-provider-pve "$$dir/terraform-provider-pve_v$(VERSION)" || exit 1; \
	done

# Every platform's archives, into dist/. They are signed when GPG_FINGERPRINT names a key.
snapshot:
	$(FETCH) goreleaser
	$(WITH_TOOLS) VERSION=$(VERSION) goreleaser release --clean --timeout 3h --snapshot $(if $(GPG_FINGERPRINT),,--skip sign)

# Publishes on GitHub. See RELEASING.md.
release:
	@git tag --points-at HEAD | grep -qxF v$(VERSION) || { echo "HEAD is not tagged v$(VERSION). The tag and VERSION in GNUmakefile must agree."; exit 1; }
	$(FETCH) goreleaser
	$(WITH_TOOLS) GORELEASER_CURRENT_TAG=v$(VERSION) goreleaser release --clean --timeout 3h

# Releases for this machine alone, then installs from the archive and from a clone, and applies the module. It needs git and gpg.
test-release:
	$(FETCH) goreleaser tofu terraform $(KUBERNETES)
	VERSION=$(VERSION) $(GOTEST) -tags release -timeout 30m $(TESTARGS) ./internal/tools/release

# Makes clusters with the provider and the module of an earlier commit, and applies today's to them. It needs the history.
RELEASED_AT ?= 50a1636
test-upgrade: build tools
	rm -rf .tools/released && mkdir .tools/released && git archive $(RELEASED_AT) | tar -x -C .tools/released
	go build -C .tools/released -o bin/ .
	RELEASED="$(CURDIR)/.tools/released" $(GOTEST) -tags upgrade -run 'TestAReleasedCluster|TestNodesThatARelease' $(TESTARGS) ./internal/test/module

docs:
	$(FETCH) newest/terraform
	go run ./internal/tools/privileges
	$(DOCS)

docs-check:
	$(FETCH) newest/terraform
	go run ./internal/tools/privileges -check
	rm -rf .tools/docs && mkdir -p .tools && cp -R docs .tools/docs
	$(DOCS) --rendered-website-dir .tools/docs >/dev/null
	@diff -ru docs .tools/docs || { echo "docs/ is out of date: run make docs."; exit 1; }

# Exclusions go in .golangci.yml: a cached finding names the checkout that made it, whose comments may be gone.
lint:
	@! grep -rn --include="*.go" //nolint main.go internal
	$(FETCH) golangci-lint tofu actionlint goreleaser
	go vet -tags e2e,peers,release,upgrade ./...
	$(WITH_TOOLS) golangci-lint run --allow-serial-runners
	$(WITH_TOOLS) tofu fmt -check -diff -recursive examples modules
	$(WITH_TOOLS) actionlint .github/workflows/*.yml
	$(WITH_TOOLS) goreleaser check

# Runs each fuzz target for FUZZTIME. Their seeds, and the inputs that once failed, run in `make test`.
FUZZTIME ?= 30s
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' internal | while IFS=': ' read -r file _ name; do \
		go test -vet=off -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) $(TESTARGS) "./$$(dirname "$$file")" || exit 1; \
	done
