# Pinned tools are built here. Integration tests keep what they install beside them.
TOOLS ?= $(CURDIR)/.cache/tools
PKGS ?= ./...
ALL_TAGS := simulation,integration,bench,faults,mutations,systemd
# All but the race detector builds without cgo, and so shares one set of compiled packages.
export CGO_ENABLED := 0

# The last release, which `make lint` compares the public API with.
RELEASE := eb8fe23
COMMIT = $(shell git describe --always --dirty --abbrev=7 --exclude '*' 2>/dev/null)

.PHONY: build compile-variants dist test test-race test-simulation test-integration test-frameworks test-systemd chaos mutations bench bench-peers bench-frameworks lint generate clean

build:
	go build -ldflags "-X $$(go list -m)/internal/base/version.commit=$(COMMIT)" -o bin/heddle ./cmd/heddle

VERSION ?= 0.0.0
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	COMMIT=$(COMMIT) GOFLAGS="$$(go env GOFLAGS) -trimpath" deploy/dist.sh dist $(VERSION) $(TARGETS)

# Every package outside test/ has its unit tests beside it.
UNIT = $(shell go list ./... | grep -v "^$$(go list -m)/test/")
QUICK := ./test/layout ./test/smoke
SIMULATIONS := ./resourcemanager/simulation ./test/simulation

# Many tests mostly wait, so more of them run at once than there may be cores. `make lint` runs vet.
test:
	@go test -vet=off -p 4 $(QUICK) $(UNIT)

# The tests under test/ only drive other processes, so the race detector would see nothing there.
test-race:
	@CGO_ENABLED=1 go test -vet=off -race -p 3 $(UNIT)

# Checks that the program builds for macOS, and fills the build cache for test-race.
compile-variants:
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/heddle
	@CGO_ENABLED=1 go list -race -export -deps -test $(UNIT) >/dev/null

test-simulation:
	go test -vet=off -tags simulation $(SIMULATIONS)

# An emulated machine needs a core to itself to keep its heartbeats, and the
# load tests leave none for a neighbour.
ALONE := ./test/cgroups ./test/load
# The longest start first.
LONG := ./test/stores ./test/frameworks ./test/faults ./test/streaming
TOGETHER = $(LONG) $(filter-out $(LONG) $(ALONE) $(QUICK) $(SIMULATIONS) ./test/bench ./test/mutations ./test/internal,$(wildcard ./test/*))
INTEGRATION := go test -vet=off -tags integration -count=1 -timeout 45m

test-integration:
	@$(INTEGRATION) -p 1 $(ALONE)
	@$(INTEGRATION) -p 3 $(TOGETHER)

# One folder of test/, as in `make test/faults`.
.PHONY: $(ALONE) $(TOGETHER)
$(ALONE) $(TOGETHER):
	$(INTEGRATION) ./$@

# test-integration runs one job of each framework. This runs them all.
test-frameworks:
	$(INTEGRATION) -v ./test/frameworks -all

test-systemd:
	go test -tags integration,systemd -count=1 -timeout 15m -v ./test/install -run Systemd

# SEED=0 takes a new seed, and prints it.
FAULTS ?= 500
SEED ?= 0
chaos:
	go test -tags integration -count=1 -timeout 0 -v ./test/chaos -faults $(FAULTS) -seed $(SEED)

mutations:
	go test -tags mutations -count=1 -timeout 30m -v ./test/mutations

# BENCHFLAGS may hold -run, -rounds, -size, -long and -peers.
bench:
	go test -tags bench -count=1 -timeout 0 -v ./test/bench $(BENCHFLAGS)

bench-peers:
	go test -tags bench -count=1 -timeout 0 -v ./test/bench -run '^Test(Race|TableGrowth|AwkwardKeys|TenGigabyteSort|WideShuffle)' -peers . $(BENCHFLAGS)

bench-frameworks:
	go test -tags bench -count=1 -timeout 0 -v ./test/bench -run '^TestRaceFrameworks$$' -frameworks $(BENCHFLAGS)

lint: $(TOOLS)/golangci-lint $(TOOLS)/buf $(TOOLS)/apidiff
	go vet -tags $(ALL_TAGS) $(PKGS)
	$(TOOLS)/golangci-lint run --build-tags $(ALL_TAGS) $(PKGS)
	go test -count=1 ./test/layout
	TOOLS=$(TOOLS) tools/compatibility/check $(RELEASE)

generate: $(TOOLS)/buf
	$(TOOLS)/buf format --write
	PATH="$(TOOLS):$$PATH" $(TOOLS)/buf generate

clean:
	rm -rf bin dist .cache

$(TOOLS)/buf: tools/generate/go.mod
	go -C tools/generate build -o $(TOOLS)/ tool
	touch $@

$(TOOLS)/golangci-lint: tools/lint/go.mod
	go -C tools/lint build -o $(TOOLS)/ tool
	touch $@

$(TOOLS)/apidiff: tools/compatibility/go.mod
	go -C tools/compatibility build -o $(TOOLS)/ tool
	touch $@
