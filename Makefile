# Needs Go and make, and a C compiler for the race detector. `make help` lists the targets.

MODULE   = github.com/runbook/runbook
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
IMAGE   ?= runbook:$(VERSION)
RELEASE  = go build -trimpath -ldflags '-s -w -X github.com/runbook/runbook/engine/internal/runner.version=$(VERSION)'

# Everything is built without C, as the image has it, so that the dependencies are compiled once.
export CGO_ENABLED = 0

# golangci-lint from the PATH, or else built on first use.
LINTER ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

.PHONY: help build lab-programs test test-full test-short test-crds lint generate demo lab differential faults verdicts bench image dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/runbook
	go build -o bin/runbook ./cmd/runbook

# Fetching or building the control plane may take longer than a test may.
lab-programs:
	go run ./test/lab/cmd/lab -monitoring -- true

# Every test belongs to exactly one suite. test-full has the packages in FULL, and
# the tests elsewhere whose names end in _Full. test has the rest.
FULL  = $(wildcard $(addprefix ./test/,applied bench corpus demo foresight harm helm incluster lab openshift pools undo verdicts))
RACE  = $(wildcard $(addprefix ./engine/internal/,effect guard ledger plan runner txn))
OTHER = $(filter-out $(FULL) $(FULL:=/%),$(patsubst $(MODULE)/%,./%,$(shell go list ./...)))
MIXED = $(filter $(patsubst %/,%,$(dir $(shell grep -rlE --include='*_test.go' '^func Test\w*_Full\b' .))),$(OTHER))
TEST  = RUNBOOK_BIN=$(CURDIR)/bin/runbook go test -count=1 -vet=off -p 3 -parallel 3 -timeout 30m

test: build lab-programs ## Run the main suite, in memory and against a real control plane
	CGO_ENABLED=1 $(TEST) -skip '_Full$$' -race $(RACE)
	$(TEST) -skip '_Full$$' $(filter-out $(RACE),$(OTHER))

test-full: build lab-programs ## Run the tests that `make test` leaves out
	$(if $(MIXED),$(TEST) -run '_Full$$' $(MIXED))
	$(if $(FULL),$(TEST) $(FULL))

test-short: ## Run the tests that need no control plane
	go test -short ./...

test-crds: build ## Run the built-ins on the operators' real CRDs, in the folder CRDS (SKIP)
	RUNBOOK_LAB_CRDS=$(abspath $(or $(CRDS),$(error set CRDS to a folder; docs/lab.md has its layout))) \
		$(TEST) $(SKIP:%=-skip %) ./test/ceph ./test/openshift ./test/procedures

lint: ## Check formatting, vet, lint and generated files
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not formatted: $$unformatted"; exit 1; }
	go vet ./...
	$(LINTER) run --timeout 20m ./...
	go run ./engine/internal/reference -check
	go run ./test/api
	go mod tidy -diff

generate: ## Write docs/reference.md again
	go run ./engine/internal/reference

demo: build ## Refuse, run and roll back the Ceph procedure on a lab
	go run ./test/demo bin/runbook

lab: build ## Keep an ODF-like cluster up, and print its kubeconfig
	go run ./test/lab/cmd/lab

differential: ## Compare the scheduling model with kube-scheduler in 2,000 cases
	RUNBOOK_DIFFERENTIAL_CASES=2000 go test -count=1 -v -run Differential ./engine/internal/schedule

faults: build ## Play 200 seeded schedules of faults, and kill runs at every point
	RUNBOOK_BIN=$(CURDIR)/bin/runbook RUNBOOK_FAULT_SCHEDULES=200 RUNBOOK_FAULT_STRIDE=1 go test -count=1 -v -parallel 3 -timeout 90m -run 'Schedules|Killed' ./test/faults

SEEDS       ?= 1-300
RUNBOOK_BIN ?= $(CURDIR)/bin/runbook

verdicts: build lab-programs ## Judge the verdicts on generated clusters (SEEDS, RUNBOOK_BIN)
	RUNBOOK_BIN=$(abspath $(RUNBOOK_BIN)) RUNBOOK_VERDICT_SEEDS=$(SEEDS) go test -count=1 -v -timeout 180m ./test/verdicts

bench: build ## Measure against kubectl, and print the ratios
	go run ./test/bench -binary bin/runbook $(BENCH)

CERTIFICATES ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
BUILDER      ?= $(firstword $(foreach b,podman buildah docker,$(shell command -v $(b))))

image: ## Build IMAGE with podman, buildah or Docker (BUILDER, BUILDER_FLAGS)
	mkdir -p dist/image
	GOOS=linux $(RELEASE) -o dist/image/runbook ./cmd/runbook
	cp $(or $(CERTIFICATES),$(error set CERTIFICATES to a file of CA certificates)) dist/image/ca-certificates.crt
	$(or $(BUILDER),$(error install podman, buildah or Docker)) build $(BUILDER_FLAGS) -f Containerfile -t $(IMAGE) dist/image

PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

dist: build ## Build archives and checksums for PLATFORMS in dist/
	rm -f dist/*.tar.gz
	set -e; for platform in $(PLATFORMS); do \
		name=runbook-$(VERSION)-$$platform; mkdir -p dist/$$name/completions; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(RELEASE) -o dist/$$name/runbook ./cmd/runbook; \
		ln -sf runbook dist/$$name/kubectl-runbook; \
		for shell in bash zsh fish; do bin/runbook completion $$shell > dist/$$name/completions/runbook.$$shell; done; \
		cp LICENSE README.md dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > checksums.txt

clean: ## Remove bin/ and dist/
	rm -rf bin dist
