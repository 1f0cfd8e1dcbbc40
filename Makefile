# The front door. Meson does the building; scripts/need installs what packages.txt lists.
BUILD ?= build
PREFIX ?= /usr/local
LIBDIR = lib
FUZZ_SECONDS ?= 600

# $(call meson,DIR,SETUP OPTIONS,TARGETS)
meson = { test -f $(1)/build.ninja || meson setup $(1) --libdir=lib $(2) >/dev/null || \
	{ tail -n 20 $(1)/meson-logs/meson-log.txt; false; }; } && ninja -C $(1) --quiet $(3)

.PHONY: all demo test static arm64 install deb bench fuzz lint format clean programs sanitized threaded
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
	@scripts/need build test
	@$(call meson,$(BUILD)/test,-Dtests=true -Dwerror=true)

sanitized:
	@$(call meson,$(BUILD)/sanitized,-Dtests=true -Db_sanitize=address$(comma)undefined -Db_lundef=false)
comma := ,

# Only what tests/faults/test_threads.py runs. TSan ignores fences, but ours only order atomics.
threaded:
	@$(call meson,$(BUILD)/threaded,-Dtests=true -Db_sanitize=thread -Dc_args=-Wno-tsan -Db_lundef=false -Doptimization=1,tally tests/library/steps)

test: programs sanitized threaded all static arm64
	@tests/run $(BUILD) $(TESTS)

bench: all programs static arm64
	@scripts/need bench
	@$(call meson,$(BUILD)/bench,-Dbenchmarks=true)
	@python3 bench/run.py $(BUILD) $(BENCH)

FUZZ_OPTIONS = -Dtests=true -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
fuzz: programs
	@scripts/need fuzz
	@export CC=clang; $(call meson,$(BUILD)/fuzz,$(FUZZ_OPTIONS),tests/fuzz/fuzz tests/fuzz/fuzz-replay)
	@tests/fuzz/run $(BUILD) $(FUZZ_SECONDS) $(FUZZ)

lint:
	@scripts/need build arm64 lint
	@$(call meson,$(BUILD)/lint,-Dtests=true -Dbenchmarks=true -Dwerror=true)
	@scripts/lint $(BUILD)/lint

format:
	@clang-format -i $$(find bench examples include src tests -name '*.[ch]' -o -name '*.cpp')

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
