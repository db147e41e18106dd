# Everything is built in the release profile, so that dependencies are compiled once and tests run at full speed.
CARGO_FLAGS := --release --locked
PYTHON_SOURCES := eval/accuracy eval/bench eval/paper tests/tools
# Crossview sets this itself. The scorer and the peers that these targets start may load ONNX Runtime too.
export ORT_DISABLE_TELEMETRY := 1
# Test options that select the ignored tests, except those that are known to fail.
IGNORED := --ignored --skip known_failure_

.PHONY: accuracy accuracy-harder bench animation bench-coordinator test-grpcurl build demo faults has-shared test lint paper
.PHONY: known-failures telemetry-test package package-test image cross-check compose-test compose-test-short kubernetes-test

build:
	deploy/setup.sh build
	deploy/onnx-runtime.sh || echo "ONNX Runtime is not installed, so neural detectors will not work."
	cargo build $(CARGO_FLAGS)

demo: build
	cargo run $(CARGO_FLAGS) --quiet -- demo

test:
	deploy/setup.sh build
	deploy/setup.sh test
	deploy/onnx-runtime.sh
	cargo test $(CARGO_FLAGS) --workspace
	$(MAKE) test-grpcurl

# Needs user namespaces, which many containers forbid, so it is not part of `test`.
telemetry-test:
	deploy/setup.sh build
	deploy/setup.sh test
	deploy/onnx-runtime.sh
	cargo test $(CARGO_FLAGS) --workspace --test telemetry -- $(IGNORED)

# SHARED holds the public scenes and their scorer; docs/reference/accuracy.md describes it.
SHARED ?= ../shared
has-shared:
	@test -d $(SHARED)/scenes -a -f $(SHARED)/tools/score.py || { \
		echo "$(SHARED) lacks scenes/ or tools/score.py, which are not in this repository. See docs/reference/accuracy.md." >&2; false; }

accuracy: has-shared build
	python3 eval/accuracy/check.py target/release/crossview $(SHARED)
	SHARED=$(SHARED) SCENES=$(SCENES) $(SYSTEM_TESTS) -- $(IGNORED) --nocapture ::public_
	SHARED=$(SHARED) cargo test $(CARGO_FLAGS) --workspace --test trackeval -- $(IGNORED)

accuracy-harder: has-shared build
	deploy/setup.sh test
	python3 -B eval/accuracy/harder.py target/release/crossview $(SHARED)

# PARTS may name some of the benchmarks in eval/bench/main.py.
bench: build
	deploy/setup.sh test
	deploy/setup.sh opencv-python
	/usr/bin/python3 -B eval/bench/main.py target/release/crossview $(SHARED) --only $(PARTS)
	$(if $(PARTS),,$(MAKE) bench-coordinator)

# SCENES may name a directory with the public scenes pets-boxes and pets-video. The soak test measures memory, so it
# runs in its own process.
faults:
	deploy/setup.sh build
	deploy/setup.sh test
	$(if $(wildcard $(SCENES)/pets-video),,@echo "$(SCENES) has no pets-video, so its test over RTSP is skipped.")
	SCENES=$(SCENES) $(SYSTEM_TESTS) -- --include-ignored --nocapture --test-threads=1 faults:: streams:: \
		--skip known_failure_ --skip soak --skip ::public_ $(if $(wildcard $(SCENES)/pets-video),,--skip two_rtsp_streams)
	$(SYSTEM_TESTS) -- $(IGNORED) --nocapture soak

# Fails until every known failure is fixed. The `#[ignore]` attribute of each test states the cause.
known-failures:
	deploy/setup.sh build
	deploy/setup.sh test
	SHARED=$(SHARED) SCENES=$(SCENES) cargo test $(CARGO_FLAGS) --workspace --no-fail-fast -- --ignored known_failure_

lint:
	deploy/setup.sh lint
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings
	tsc --project coordinator/map
	tsc --project tools/page
	NODE_PATH=/usr/share/nodejs eslint --format unix --config coordinator/map/.eslintrc.json coordinator/map tools/page
	/usr/bin/flake8 --max-line-length 120 --extend-ignore E704 $(PYTHON_SOURCES)
	/usr/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy $(PYTHON_SOURCES)
	shellcheck .ci/run deploy/package/post* deploy/package/prerm $$(git ls-files '*.sh')

# Debian has no grpcurl, and conda-forge has.
test-grpcurl: export PATH := $(PATH):$(CURDIR)/target/grpcurl/bin
test-grpcurl:
	-command -v grpcurl || ! command -v micromamba || micromamba create -qy -p $(CURDIR)/target/grpcurl -c conda-forge grpcurl
	if command -v grpcurl; then cargo test $(CARGO_FLAGS) --workspace --test system -- $(IGNORED) grpcurl; \
	else echo "Without grpcurl, its one test is skipped."; fi

animation: build
	deploy/setup.sh test
	cargo run $(CARGO_FLAGS) --example animation -- target/release/crossview docs/demo.gif

bench-coordinator: LOAD = cargo run $(CARGO_FLAGS) --quiet --example coordinator-load -- target/release/crossview
bench-coordinator: build
	deploy/setup.sh test
	$(LOAD) --nodes 100 --people 300
	$(LOAD) --nodes 1000 --people 3000
	$(LOAD) --nodes 100 --people 300 --map

# docs/internals/paper.md says how to make the public scenes.
SCENES ?= $(SHARED)/scenes
paper: build
	deploy/setup.sh opencv-python
	cargo build $(CARGO_FLAGS) --workspace --bin crossview-paper
	nice target/release/crossview-paper --crossview target/release/crossview --work target/paper --scenes $(SCENES) $(PARTS)

package: build
	deploy/package/build.sh target/release/crossview target/package

package-test: package
	deploy/image/with-test-images.sh target/release/crossview deploy/package/test.sh target/package

image:
	docker build --file deploy/Dockerfile --build-arg BASE_IMAGE --build-arg RUST_IMAGE --tag crossview .

# Where rustup cannot fetch the library for ARM, conda-forge has it, with a compiler to match.
ARM := aarch64-unknown-linux-gnu
cross-check: export PATH := $(CURDIR)/target/arm-rust/bin:$(PATH)
cross-check:
	test -d target/arm-rust || rustup target add $(ARM) || \
		micromamba create -qy -p $(CURDIR)/target/arm-rust -c conda-forge rust=1.100 rust-std-$(ARM)=1.100
	env cargo build --locked --package crossview-tracker --target $(ARM)

# These run tests that `make test` builds and skips, with its flags, so that nothing is compiled twice.
SYSTEM_TESTS := cargo test $(CARGO_FLAGS) --workspace --test system

compose-test compose-test-short:
	deploy/setup.sh build
	$(SYSTEM_TESTS) --no-run
	deploy/image/with-test-images.sh $(if $(findstring short,$@),--or-skip) target/release/crossview \
		$(SYSTEM_TESTS) -- $(IGNORED) --nocapture deploy::compose::$(if $(findstring short,$@),short,long)

kubernetes-test:
	command -v kube-apiserver || test -d target/kubernetes || \
		micromamba create --yes --prefix $(CURDIR)/target/kubernetes --channel conda-forge etcd kubernetes-server kubernetes-client
	PATH=$(CURDIR)/target/kubernetes/bin:$$PATH $(SYSTEM_TESTS) -- $(IGNORED) --nocapture kubernetes_api_server
