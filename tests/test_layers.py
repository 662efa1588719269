"""These tests hold the source to the structure that docs/development.md describes."""

import re

import pytest
from support.program import BUILD, SOURCE, execute, gpuseat

# The manual's table of layers is the one statement of their order.
LAYERS = re.findall(r"^\| `src/(\w+)` \|", (SOURCE / "docs/development.md").read_text(), re.M)
STRING_OR_COMMENT = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|//[^\n]*|/\*.*?\*/""", re.S
)


def code_in(*folders):
    """Returns the text of each C++ file in the folders without its comments, by relative path."""
    return {
        str(file.relative_to(SOURCE)): STRING_OR_COMMENT.sub(
            lambda match: "\n" * match[0].count("\n") if match[0].startswith("/") else match[0],
            file.read_text(),
        )
        for folder in folders
        for file in sorted((SOURCE / folder).rglob("*"))
        if file.suffix in (".cpp", ".hpp", ".c", ".h")
    }


def matches(pattern, files, outside=()):
    """Returns each match of the pattern, apart from those in paths that start with `outside`."""
    return [
        f"{path}:{len(code[: match.end()].splitlines())}: {match[0]}"
        for path, code in files.items()
        if not path.startswith(outside)
        for match in re.finditer(pattern, code)
    ]


def test_the_manual_lists_every_folder():
    assert sorted(LAYERS) == sorted(
        path.name for path in (SOURCE / "src").iterdir() if path.is_dir()
    )
    assert len(LAYERS) <= 16


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_itself_and_earlier_folders(layer):
    """If this fails, move the shared code to an earlier folder of the manual's table."""
    allowed = "|".join(LAYERS[: LAYERS.index(layer) + 1])
    forbidden = rf'#include "(?!(?:{allowed})/\w|page\.inc).*|#include <(?:{"|".join(LAYERS)})/.*'
    assert matches(forbidden, code_in(f"src/{layer}")) == []


@pytest.mark.parametrize("vendor", ["nvidia", "amd", "intel"])
def test_no_other_code_includes_a_vendors_headers(vendor):
    own = f"src/vendor/{vendor}/"
    assert matches(f'#include "vendor/{vendor}/.*', code_in("src", "cli"), own) == []


# The catalogue and the help of the flags are parts of the manual, which may name any product.
MANUAL = ("src/model/node_codes.hpp", "src/model/job_codes.hpp", "src/settings/table.cpp")


def test_only_the_launcher_folder_knows_slurm():
    """If this fails, add the fact or the advice to src/launcher/scheduler.hpp."""
    # names.hpp lists the words that --launcher accepts.
    exempt = ("src/launcher/", "src/model/names.hpp", *MANUAL)
    assert matches(r"(?i)slurm|\b(srun|sbatch|salloc|sinfo|gres)\b", code_in("src"), exempt) == []
    # The commands show srun in their examples, but read none of Slurm's variables.
    assert matches(r"SLURMD?_|slurm::|launcher/slurm", code_in("cli", "python")) == []


def test_only_the_vendor_folder_knows_nvidia():
    """If this fails, add the fact or the advice to VendorTraits or Backend."""
    exempt = (
        "src/vendor/",
        *MANUAL,
        # These files hold the enumerators' names, and the made-up machines.
        "src/model/names.hpp",
        "src/model/examples.cpp",
        # These files know other projects' names: SYCL's backends, NCCL's files, ELF's processors,
        # and the packages and modules of Python frameworks.
        "src/discovery/topo_file.cpp",
        "src/discovery/rules/sycl.cpp",
        "src/doctor/rules/elf.cpp",
        "src/doctor/frameworks.cpp",
        "src/doctor/interpreter.cpp",
        # These files quote the frameworks' messages, and explain them for every vendor.
        "src/model/known_message.hpp",
        "src/doctor/rules/messages.hpp",
        # These files know the calls with which users' programs select a GPU.
        "src/launcher/programs/",
    )
    # CUDART_VERSION is an argument of the public require_gpus().
    nvidia = r"(?i)nvidia|cuda(?!rt_version)|nvml|nvreg|nouveau|cuinit"
    assert matches(nvidia, code_in("src"), exempt) == []
    assert matches(r'"(CUDA|NVIDIA)_\w+"|nvidia::|::nvidia', code_in("cli", "python")) == []


def test_only_process_binding_changes_the_binding():
    calls = r"\b(set_affinity|set_memory_policy)\(|_setaffinity|set_mempolicy"
    owners = ("src/os/affinity.", "src/seat/process_binding.cpp")
    assert matches(calls, code_in("src", "cli", "python"), owners) == []


# Pure code may link these symbols and no others. Each one works on memory alone.
PURE_SYMBOLS = re.compile(
    r"""
    # The compiler's runtime, with that of the sanitizers and of coverage.
    _GLOBAL_OFFSET_TABLE_ | _Unwind_Resume | __dso_handle | __gxx_personality_v0 | __cxa_\w+
    | __popcountdi2 | __u(div|mod)ti3 | __stack_chk_\w+ | __aarch64_\w+ | __libc_single_threaded
    | __(asan|ubsan|tsan|gcov)_\w+ | __assert_fail | operator\ (new|delete).*
    # The C library's functions on bytes, text and numbers.
    | (__)?(mem(chr|cmp|cpy|move|set) | snprintf)(_chk)? | bcmp | str(len|cmp) | isalnum | fnmatch
    | (__isoc23_)?strto(d|ll|ull) | __errno_location | localeconv | ceil
    # The C++ library's strings, containers and exceptions.
    | (void\ )?std::(__cxx11::(basic_string|numpunct)< | allocator< | from_chars | locale::
      | _Rb_tree_ | __detail::_Prime_rehash | __throw_ | __glibcxx_assert_fail | terminate | nothrow
      | (exception|runtime_error)::).*
    | (typeinfo|vtable)\ for\ (__cxxabiv1::\w+ | std::(exception|runtime_error|out_of_range))
    # UBSan's checks of virtual calls refer to the type information of these two classes.
    | typeinfo\ for\ std::(type_info | __cxx11::numpunct<char>)
    """,
    re.VERBOSE,
)


def symbols(*flags):
    """Returns the object file and the name of each symbol that nm lists in the pure library."""
    listed = execute("nm", "-A", "--demangle", *flags, BUILD / "src/libgpuseat_pure.a").out
    return re.findall(r"^.*\.a:(\S+?):\w* +\w (.*)$", listed, re.M)


def test_pure_code_links_only_allowed_symbols():
    defined = {name for _, name in symbols("--defined-only")}
    needed = {(file, name) for file, name in symbols("--undefined-only") if name not in defined}
    assert "memcpy" in {name for _, name in needed}
    # fmt prints a failed assertion before it aborts.
    needed -= {("formatting.cpp.o", name) for name in ["fprintf", "__fprintf_chk", "stderr"]}
    assert sorted(each for each in needed if not PURE_SYMBOLS.fullmatch(each[1])) == []


@pytest.mark.parametrize(
    "name",
    ["stat", "socket", "getenv", "std::cout", "std::filesystem::status()", "gpuseat::host_name()"],
)
def test_a_symbol_for_input_or_output_is_not_allowed(name):
    assert not PURE_SYMBOLS.fullmatch(name)


def test_the_library_initializes_no_static_under_a_lock():
    """A child that is forked during such an initialization would wait for that lock for ever."""
    imported = execute("nm", "--dynamic", "--undefined-only", BUILD / "lib/libgpuseat.so").out
    assert "posix_spawn" in imported
    assert "__cxa_guard_acquire" not in imported


@pytest.mark.parametrize(("code", "compiles"), [("no-driver", True), ("no-drivers", False)])
def test_the_compiler_checks_a_finding_code(code, compiles, tmp_path):
    (tmp_path / "code.cpp").write_text(
        f'#include "model/catalogue.hpp"\nnamespace gpuseat {{ auto code = "{code}"_code; }}\n'
    )
    done = execute("c++", "-std=c++20", "-fsyntax-only", f"-I{SOURCE}/src", tmp_path / "code.cpp")
    assert (done.status == 0, "no such code" not in done.err) == (compiles, compiles), done.err


def test_no_finding_code_avoids_the_compilers_check():
    """If this fails, write the finding code with the suffix _code."""
    codes = re.findall(r"^\| `(\w+-[\w-]+)` \|", gpuseat("--findings").out, re.M)
    # The base layer comes before the catalogue, and makes the one code bad-usage.
    exempt = ("src/model/node_codes.hpp", "src/model/job_codes.hpp", "src/base/findings.hpp")
    # A misspelt code with a hyphen also fails the test of docs/findings.md in test_doctor.py.
    word = r'"[\w-]+"(?!_code)'
    plain_strings = [
        rf'"({"|".join(codes)})"(?!_code)',
        rf"\bError[({{]\s*{word}",
        rf"{word},\s*Severity::",
        rf"\bcode(\(\))? [!=]?=\s*{word}",
    ]
    assert matches("|".join(plain_strings), code_in("src", "cli", "python"), exempt) == []
    # The public headers cannot include the catalogue.
    public = re.findall(r'"([a-z]+-[a-z-]+)"', "".join(code_in("include").values()))
    assert public
    # select.h also names the process that starts Flux's ranks.
    assert set(public) <= {*codes, "flux-shell"}
