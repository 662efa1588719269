# These targets are shortcuts for CMake's presets. Each installs the Debian or Ubuntu packages that it lacks.
PREFIX ?= /usr/local
# A shell leaves the ~ of PREFIX=~/.local as it is.
ROOT = $(shell realpath -ms "$(patsubst ~/%,$(HOME)/%,$(PREFIX))")
MANIFEST = $(DESTDIR)$(ROOT)/share/gpuseat/installed-files
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -q
UNDER_ASAN = GPUSEAT_BUILD=build/asan ASAN_OPTIONS=verify_asan_link_order=0
# Under sudo, a user's tree is built as that user, who could not build again over root's files.
AS_OWNER = $(shell [ "$$(id -u) $$(stat -c %U .)" = "0 $$SUDO_USER" ] && echo "runuser -u $$SUDO_USER --")

BUILD_PACKAGES = g++ cmake ninja-build pkg-config libhwloc-dev libexpat1-dev nlohmann-json3-dev libfmt-dev libsimdjson-dev
TEST_PACKAGES = $(BUILD_PACKAGES) libgtest-dev python3-pytest python3-pytest-xdist python3-jsonschema \
  abigail-tools gfortran lua5.1 rocm-smi parallel hwloc-nox openmpi-bin libopenmpi-dev mpich libmpich-dev libze-dev libdrm-dev libamdhip64-dev hipcc libslurm-dev
# MinGW checks that select.h compiles for Windows.
TEST_PACKAGES += gcc-mingw-w64-x86-64-win32
# Slurm's packages bring daemons, and only root can run their tests.
TEST_PACKAGES += $(shell [ "$$(id -u)" = 0 ] && echo slurmctld slurmd slurm-client munge iproute2)
# Ubuntu has Chromium only as a snap. Without these, their tests show as skipped.
TEST_PACKAGES += $(shell grep -qs '^ID=debian' /etc/os-release && echo chromium clang-19 clang-tools-19 lld-19 llvm-19)

.PHONY: all demo install uninstall deb rpm dist test test-packages test-frameworks test-dist lint reference coverage check-deep fuzz benchmark

all:
	@tools/need $(BUILD_PACKAGES)
	$(AS_OWNER) cmake --preset release --log-level=WARNING
	$(AS_OWNER) cmake --build --preset release

# The demo's program reports which GPU is its device 0: the first one in the mask, or else GPU 0.
DEMO_PROGRAM = sh -c 'mask=$${CUDA_VISIBLE_DEVICES:-0}; echo "  rank $$0 uses GPU $${mask%%,*}"'
DEMO_GPUSEAT = build/release/bin/gpuseat
DEMO_MACHINE = --machine example:eight-gpu
demo: all
	@echo "Eight ranks of a program that always uses device 0, without gpuseat:"
	@for rank in $$(seq 0 7); do env -u CUDA_VISIBLE_DEVICES $(DEMO_PROGRAM) $$rank; done
	@echo "The same ranks under gpuseat run, on an example machine with eight GPUs:"
	@for rank in $$(seq 0 7); do env -u CUDA_VISIBLE_DEVICES \
	  $(DEMO_GPUSEAT) run $(DEMO_MACHINE) --bind none --local-rank $$rank --local-size 8 $(DEMO_PROGRAM) $$rank || exit; \
	done
	@echo
	$(DEMO_GPUSEAT) plan -n 8 $(DEMO_MACHINE)

install: all
	@$(RM) build/release/install_manifest.txt
	cmake --install build/release --prefix "$(ROOT)"
	@awk -v root="$(ROOT)" '{ print substr($$0, length(root) + 2) }' build/release/install_manifest.txt > "$(MANIFEST)"
	@if [ -w /etc/ld.so.cache ] && [ -z "$(DESTDIR)" ]; then /sbin/ldconfig; fi

# uninstall removes the files that install listed, and those of gpuseat's own folders that are then empty.
uninstall:
	@[ -f "$(MANIFEST)" ] || { echo "make install has put no gpuseat in $(ROOT). Give the same PREFIX as then." >&2; exit 1; }
	@cd "$(DESTDIR)$(ROOT)" && xargs -d '\n' $(RM) -- < "$(MANIFEST)" && $(RM) "$(MANIFEST)" && \
	  for folder in */gpuseat */*/gpuseat */*/*/gpuseat; do [ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done
	@if [ -w /etc/ld.so.cache ] && [ -z "$(DESTDIR)" ]; then /sbin/ldconfig; fi

deb: all
	@tools/need dpkg-dev file
	cd build/release && cpack

rpm: all
	@tools/need rpm
	cd build/release && cpack -G RPM

dist:
	@tools/need cmake ninja-build pkg-config dpkg-dev debian-archive-keyring file rpm $(if $(ARCH),qemu-user)
	tools/dist $(ARCH)

test:
	@tools/need $(TEST_PACKAGES)
	cmake --preset dev --log-level=WARNING
	cmake --build --preset dev
	build/dev/bin/unit_tests --gtest_brief=1
	$(PYTEST) -n 2 -m "not crowd"
	$(PYTEST) -m crowd

test-packages: all
	@tools/need $(TEST_PACKAGES) python3-dev python3-pip python3-venv python3-ipykernel dpkg-dev file man-db
	cmake --preset dev --log-level=WARNING && cmake --build --preset dev
	$(PYTEST) tests/packages

test-frameworks:
	@tools/need $(TEST_PACKAGES)
	tests/frameworks/install
	cmake --preset dev --log-level=WARNING && cmake --build --preset dev
	$(PYTEST) tests/frameworks

test-dist:
	@tools/need $(TEST_PACKAGES) cpio environment-modules
	cmake --preset dev --log-level=WARNING && cmake --build --preset dev --target standins probe
	PYTHONS=3.11 $(MAKE) dist
	$(MAKE) dist ARCH=aarch64
	$(PYTEST) tests/dist

lint: reference
	@tools/need $(TEST_PACKAGES) clang-format clang-tidy python3-venv python3-dev
	tools/lint

reference:
	@tools/need doxygen python3
	tools/reference

# The tests that are left out limit file sizes or memory, or list symbols, and gcov disturbs those.
UNDER_GCOV = not (fill_the_log or limit_on_file_size or internal-error or allowed_symbols)
coverage:
	@tools/need $(TEST_PACKAGES) gcovr
	cmake --preset coverage --log-level=WARNING && cmake --build --preset coverage
	find build/coverage -name '*.gcda' -delete
	build/coverage/bin/unit_tests --gtest_brief=1
	GPUSEAT_BUILD=build/coverage $(PYTEST) -n 2 -m "not crowd" -k "$(UNDER_GCOV)"
	tools/coverage

# The debug preset compiles each file alone, which shows that none relies on another one's includes.
check-deep:
	@tools/need $(TEST_PACKAGES)
	cmake --preset asan --log-level=WARNING && cmake --build --preset asan
	build/asan/bin/unit_tests --gtest_brief=1
	$(UNDER_ASAN) $(PYTEST) -n 2 -m "not crowd"
	$(UNDER_ASAN) $(PYTEST) -m crowd
	cmake --preset tsan --log-level=WARNING && cmake --build --preset tsan --target thread_test standins
	GPUSEAT_BUILD=build/tsan $(PYTEST) -k thread_safe
	cmake --preset debug --log-level=WARNING && cmake --build --preset debug

fuzz:
	@tools/need $(TEST_PACKAGES) clang libclang-rt-dev
	tests/fuzz/run

benchmark:
	@tools/need $(TEST_PACKAGES) hyperfine time
	cmake --preset release --log-level=WARNING -DGPUSEAT_BENCHMARKS=ON
	cmake --build --preset release
	PYTHONPATH=tests GPUSEAT_BUILD=build/release $(PYTHON) benchmarks/run.py
