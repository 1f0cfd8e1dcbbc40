# Meson does the building; scripts/need installs what packages.txt lists.
BUILD ?= build
PREFIX ?= /usr/local
LIBDIR = lib
FUZZ_SECONDS ?= 600
# How many states the static analyzer explores in one function. Its own default is 225000.
ANALYZER_NODES ?= 50000

# $(call meson,DIR,SETUP OPTIONS,TARGETS)
meson = { test -f $(1)/build.ninja || meson setup $(1) --libdir=lib $(2) >/dev/null || \
	{ tail -n 20 $(1)/meson-logs/meson-log.txt; false; }; } && ninja -C $(1) --quiet $(3)

.PHONY: all demo check test static arm64 install deb bench fuzz lint format clean programs sanitized threaded
.NOTPARALLEL:

all:
	@scripts/need build
	@$(call meson,$(BUILD))

demo:
	@scripts/need build demo
	@$(call meson,$(BUILD))
	@scripts/demo $(BUILD)

static:
	@scripts/need build
	@$(call meson,$(BUILD)/static,-Dlink=static -Db_pie=false,tally)
	@strip --strip-debug -o $(BUILD)/tally-static $(BUILD)/static/tally

arm64:
	@scripts/need build arm64
	@mkdir -p $(BUILD) && scripts/cross-file >$(BUILD)/arm64.ini
	@$(call meson,$(BUILD)/arm64,--cross-file $(BUILD)/arm64.ini -Dtests=true)
	@cp -f $(BUILD)/arm64/tally $(BUILD)/tally-arm64

# The tests' and benchmarks' own programs, built with warnings as errors.
programs:
	@scripts/need build check
	@$(call meson,$(BUILD)/test,-Dtests=true -Dwerror=true)

# A sanitizer's report needs only line numbers, and -O1 compiles in half the time of -O2.
SANITIZER_OPTIONS = -Dtests=true -Db_lundef=false -Doptimization=1 -Ddebug=false
ASAN_AND_UBSAN = -Db_sanitize=address,undefined
sanitized:
	@$(call meson,$(BUILD)/sanitized,$(SANITIZER_OPTIONS) $(ASAN_AND_UBSAN) -Dc_args=-g1)

# Only what tests/faults/test_threads.py runs. TSan ignores fences, but ours only order atomics.
threaded:
	@$(call meson,$(BUILD)/threaded,$(SANITIZER_OPTIONS) -Db_sanitize=thread -Dc_args='-g1 -Wno-tsan',tally tests/library/steps)

check: programs
	@tests/run --quick $(BUILD) $(TESTS)

test: programs sanitized threaded static arm64
	@scripts/need test
	@tests/run $(BUILD) $(TESTS)

bench: all programs static arm64
	@scripts/need test bench
	@$(call meson,$(BUILD)/bench,-Dbenchmarks=true)
	@python3 bench/run.py $(BUILD) $(BENCH)

FUZZ_OPTIONS = -Dtests=true -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
fuzz: programs
	@scripts/need fuzz
	@export CC=clang; $(call meson,$(BUILD)/fuzz,$(FUZZ_OPTIONS),tests/fuzz/fuzz tests/fuzz/fuzz-replay)
	@tests/fuzz/run $(BUILD) $(FUZZ_SECONDS) $(FUZZ)

# It shares the tests' build, and adds the benchmarks' programs to it.
lint: programs
	@scripts/need arm64 lint
	@meson setup --reconfigure $(BUILD)/test -Dbenchmarks=true >/dev/null && ninja -C $(BUILD)/test --quiet
	@scripts/lint $(BUILD)/test $(ANALYZER_NODES)

format:
	@clang-format -i $$(find bench examples include scripts src tests -name '*.[ch]' -o -name '*.cpp')

install: all
	@DESTDIR=$(abspath $(DESTDIR)) scripts/install $(BUILD) $(abspath $(PREFIX)) $(LIBDIR)

deb:
	@scripts/need build deb
	@rm -rf $(BUILD)/deb-tree
	@$(MAKE) --no-print-directory install BUILD=$(BUILD)/deb DESTDIR=$(BUILD)/deb-tree \
		PREFIX=/usr LIBDIR=lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@scripts/deb $(BUILD)/deb-tree $(BUILD)

clean:
	rm -rf $(BUILD)
