"""These tests cover bad input, files as editors save them, and minimal environments."""

import os
import resource
import subprocess

import pytest
from support.launch import has_namespaces
from support.program import BUILD, GPUSEAT, SANITIZE, execute, gpuseat, need


@pytest.fixture(scope="module")
def xml():
    return gpuseat("snapshot", "--machine", "example:crossed").out


def cap_memory():
    if not SANITIZE:  # ASan reserves terabytes of address space, so it can't run under the limit.
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


def refusal(*words, **options):
    refused = gpuseat(*words, "--json", preexec_fn=cap_memory, **options)
    assert refused.status == 2, refused.out
    assert refused.err.count("error:") == 1
    (finding,) = refused.json["findings"]
    assert finding["fix"]
    return finding["message"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda xml: b"", "is empty"),
        (lambda xml: xml[: len(xml) // 2].encode(), "cut short"),
        (lambda xml: b"hello", "not hwloc XML"),
        (lambda xml: xml.encode("utf-16"), "not UTF-8"),
        (
            lambda xml: xml.replace('<topology version="2.0"', '<topology version="3.0"').encode(),
            "XML 3",
        ),
        (lambda xml: xml.replace('type="Core"', 'type="Group"').encode(), "no cores"),
        (lambda xml: xml.replace('type="Machine"', 'type="Toaster"').encode(), "damaged"),
        (
            lambda xml: xml.replace("&quot;gpus&quot;:[", "[[", 1).encode(),
            "list of GPUs is damaged",
        ),
        (
            lambda xml: xml.replace('Format" value="1"', 'Format" value="2"').encode(),
            "newer gpuseat",
        ),
        (lambda xml: b"<topology>" + b"<object>" * 100_000 + b"</topology>", "nests deeper"),
        (lambda xml: b" " * (33 << 20), "larger than the limit"),
    ],
)
def test_a_bad_machine_file_never_becomes_this_machine(xml, tmp_path, damage, words):
    (tmp_path / "node.xml").write_bytes(damage(xml))
    assert words in refusal("plan", "-n", 2, "--machine", tmp_path / "node.xml")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("/no/such/file", "No such file"),
        ("/", "Is a directory"),
        ("/dev/zero", "larger than"),
        ("example:nine-gpu", "no example"),
        ("", "can't be ''"),
    ],
)
def test_a_name_that_is_no_machine_file(name, words):
    assert words in refusal("list", "--machine", name, env={"HWLOC_XMLFILE": "/nowhere"})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-n", 0], "0 ranks"),
        (["-n", -1], "-1 ranks"),
        (["-n", 70_000], "70000 ranks"),
        (["-n", "four"], "'four'"),
        ([], "number of ranks"),
        (["-n", 2, "--cpus", "7-3"], "7-3"),
        (["-n", 2, "--cpus", "0-4000000000"], "0-4000000000"),
        (["-n", 2, "--cpus", "900"], "900"),
        (["-n", 2, "--policy", "best"], "'best'"),
        (["-n", 2, "--deadline", "nan"], "'nan'"),
        (["-n", 2, "--frob"], "--frob"),
        (["-n", 2, "extra"], "extra"),
    ],
)
def test_bad_flags(flags, words):
    assert words in refusal("plan", "--machine", "example:eight-gpu", *flags)


def test_a_bad_site_default_is_named():
    assert "GPUSEAT_CORES" in refusal(
        "plan", "-n", 1, "--machine", "example:tiled", env={"GPUSEAT_CORES": "most"}
    )


def test_an_unknown_command():
    assert "'plna'" in refusal("plna")


@pytest.mark.parametrize(("rank", "size"), [(4, 4), (-1, 4), (0, 0), (0, 10**6)])
def test_a_rank_outside_the_size(eight, rank, size):
    refused = eight("run", "--local-rank", rank, "--local-size", size, "true")
    assert refused.status == 125
    assert "[bad-rank]" in refused.err


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_machine_file_as_editors_save_it(xml, tmp_path, line_end):
    file = tmp_path / "my node (copy).xml"
    commented = xml.replace("<!DOCTYPE", "<!-- ours -->\n<!--\n<a> -->\n<!DOCTYPE")
    file.write_bytes(commented.replace("\n", line_end).encode("utf-8-sig"))
    assert (
        gpuseat("plan", "-n", 5, "--json", "--machine", file).json
        == gpuseat("plan", "-n", 5, "--json", "--machine", "example:crossed").json
    )


def test_an_empty_environment():
    done = subprocess.run(
        [GPUSEAT, "count", "--machine", "example:eight-gpu"],
        env={},
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, b"8\n")


def test_closed_descriptors_stay_closed_and_stop_nothing(here):
    here.add_nvidias(2)
    program = 'test ! -e /proc/$$/fd/2 && echo "$GPUSEAT_SEAT"'
    script = '"$0" run -v --ask always sh -c "$1" 2>&- <&-'
    assert execute("sh", "-c", script, GPUSEAT, program, env=here.env).out == "0/1\n"


def test_an_ordinary_user_with_nowhere_to_write(here):
    need(has_namespaces(), "root and namespaces")
    here.add_nvidias(2)
    assert here.env
    # Mount the build and the simulated node under /mnt, because the unprivileged user may have no
    # access to their real paths.
    script = """
        mount -t tmpfs none /mnt; mkdir /mnt/build /mnt/node
        mount --bind "$0" /mnt/build; mount --bind "$1" /mnt/node
        mount -t tmpfs -o ro none /tmp; cd /
        exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -ec '
          PATH=/mnt/build/bin:$PATH
          gpuseat doctor; gpuseat snapshot >/dev/null; gpuseat run gpuseat count'"""
    for file in (here.root / "dev").iterdir():
        file.chmod(0o666)
    env = {"HOME": "/tmp", "GPUSEAT_SYSROOT": "/mnt/node", "LD_LIBRARY_PATH": "/mnt/build/standins"}
    done = execute("unshare", "--mount", "sh", "-ec", script, BUILD, here.root, env=env)
    assert (done.status, done.out.splitlines()[-1]) == (0, "2"), done.err


def test_a_full_disk_is_an_error():
    need(os.path.exists("/dev/full"), "/dev/full")
    done = execute("sh", "-c", '"$0" snapshot --machine example:tiled >/dev/full', GPUSEAT)
    assert done.status == 2
    assert "No space left" in done.err


def test_half_a_command_lists_the_other_halves():
    refused = gpuseat("bench")
    assert refused.status == 2
    assert "needs a second word" in refused.err
    assert "bench copy" in refused.err


def test_the_advice_without_a_gpu_can_be_followed(here):
    advice = here("doctor", "--json").json["findings"][0]["fix"]
    assert here(*advice.partition("without one: gpuseat ")[2].split()).out.count("mlx5") >= 4
