# Pinned tools are built here. Integration tests keep what they install beside them.
TOOLS ?= $(CURDIR)/.cache/tools
PKGS ?= ./...
ALL_TAGS := simulation,integration,bench,faults,mutations,systemd
# The race detector needs cgo, and so a C compiler.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && echo -race)
# All else builds without it, and so shares one set of compiled packages.
export CGO_ENABLED := 0

.PHONY: build dist test test-raced test-unraced test-integration test-systemd chaos mutations bench bench-peers lint generate clean

build:
	go build -o bin/heddle ./cmd/heddle

VERSION ?= 0.0.0
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	GOFLAGS="$$(go env GOFLAGS) -trimpath" deploy/dist.sh dist $(VERSION) $(TARGETS)

# A simulation has one goroutine, and the tests under test/ only drive other
# processes, so the race detector would slow those down and see nothing.
UNRACED := ./test/... ./resourcemanager/simulation
RACED = $(filter-out $(shell go list -tags simulation $(UNRACED)),$(shell go list -tags simulation ./...))

# Many tests mostly wait, so more of them run at once than there may be cores.
test:
	@$(MAKE) --no-print-directory -k -j2 test-raced test-unraced

test-raced:
	@$(if $(RACE),CGO_ENABLED=1) go test $(RACE) -p 3 -tags simulation $(RACED)

test-unraced:
	go test -p 3 -tags simulation $(UNRACED)

# The tagged files share packages with tests that `make test` has run already.
INTEGRATION_FILES = $(shell grep -rl '^//go:build integration' test)
INTEGRATION_TESTS = $(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(INTEGRATION_FILES) | paste -sd '|' -)
INTEGRATION = go test -tags integration -count=1 -timeout 25m -run '^($(INTEGRATION_TESTS))$$'

# An emulated machine needs a core to itself to keep its heartbeats, and the
# load tests leave none for a neighbour.
ALONE := ./test/cgroups/ ./test/load/
TOGETHER = $(filter-out $(ALONE),$(addprefix ./,$(sort $(dir $(INTEGRATION_FILES)))))

test-integration:
	@$(INTEGRATION) -p 1 $(ALONE)
	@$(INTEGRATION) -p 3 $(TOGETHER)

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
	go test -tags bench -count=1 -timeout 0 -v ./test/bench -run '^Test(Race|AwkwardKeys|TenGigabyteSort|WideShuffle)' -peers . $(BENCHFLAGS)

lint: $(TOOLS)/golangci-lint
	go vet -tags $(ALL_TAGS) $(PKGS)
	$(TOOLS)/golangci-lint run --build-tags $(ALL_TAGS) $(PKGS)
	go test -count=1 ./test/layout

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
