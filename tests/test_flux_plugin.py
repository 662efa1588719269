"""These tests check the Flux plugin's option and settings, under a real Flux and a replayed one."""

import shlex
import shutil

import pytest
from support.flux import PLUGIN, falling_node, real_flux, replayed_flux
from support.observing import USER, printed_codes
from support.program import SOURCE, column
from support.records import read_records

JOB = "-N1 -n4 --exclusive"
SEAT = "sh -c 'echo seat=$GPUSEAT_SEAT'"
FOUR = ["0/4", "1/4", "2/4", "3/4"]
BY_DEFAULT = 'gpuseat = { default = "on" }'


@pytest.fixture(scope="module", params=[replayed_flux, real_flux], ids=["replayed", "real"])
def flux(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flux")
    with request.param(falling_node(folder / "node"), folder) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    with real_flux(falling_node(folder / "node"), folder) as cluster:
        yield cluster


def seats(done):
    assert done.status == 0, done.err
    return sorted(line.removeprefix("seat=") for line in done.out.splitlines())


@pytest.mark.parametrize("flags", ["--policy round-robin --omp", "--gpu-ranks 0-1 --bind cpu+mem"])
def test_the_seats_are_the_wrappers_and_both_together_seat_once(flux, flags):
    wrapped = flux(JOB, f"gpuseat run {flags} probe").ranks
    assert flux(JOB, "probe", plugin="", option=flags).ranks == wrapped
    assert flux(JOB, f"gpuseat run {flags} probe", plugin="", option="on").ranks == wrapped
    assert flux(JOB, "sh -c 'gpuseat run probe'", plugin="", option=flags).ranks == wrapped


def test_the_memory_policy_reaches_the_task(flux, tmp_path):
    flux(JOB, f"gpuseat record {tmp_path}/seats", plugin="", option="--bind cpu+strict-mem")
    policies = {
        each["local_rank"]: each["memory_policy"] for each in read_records(tmp_path / "seats")
    }
    assert policies == {rank: f"bind:{3 - rank}" for rank in range(4)}


def test_it_is_off_unless_requested_or_the_sites_default(flux):
    assert seats(flux(JOB, SEAT, plugin="")) == [""] * 4
    assert seats(flux(JOB, f"-o gpuseat {SEAT}", plugin="")) == FOUR
    assert seats(flux(JOB, SEAT, plugin=BY_DEFAULT)) == FOUR
    for word in "off", "NO", "0", "false":
        assert seats(flux(JOB, SEAT, plugin=BY_DEFAULT, option=word)) == [""] * 4
    opted_out = {"GPUSEAT_PLUGIN": "off"}
    assert seats(flux(JOB, SEAT, plugin=BY_DEFAULT, env=opted_out)) == [""] * 4
    assert seats(flux(JOB, SEAT, plugin=BY_DEFAULT, env=opted_out, option="yes")) == FOUR


def test_the_default_passes_over_jobs_without_gpus_and_daemons(flux, tmp_path):
    cpu_only = flux("-n1", SEAT, plugin=BY_DEFAULT)
    assert (seats(cpu_only), cpu_only.err) == ([""], "")
    (tmp_path / "orted").symlink_to("/bin/sh")
    assert seats(flux(JOB, f"{tmp_path}/orted {SEAT[3:]}", plugin=BY_DEFAULT)) == [""] * 4


def test_of_fluxs_own_commands_only_a_broker_is_passed_over(flux, tmp_path):
    (tmp_path / "flux").write_text("#!/bin/sh\necho seat=$GPUSEAT_SEAT\n")
    (tmp_path / "flux").chmod(0o755)
    assert seats(flux(JOB, f"{tmp_path}/flux broker", plugin=BY_DEFAULT)) == [""] * 4
    assert seats(flux(JOB, f"{tmp_path}/flux python", plugin=BY_DEFAULT)) == FOUR


def test_a_bad_setting_is_named_and_a_warning_says_how_to_opt_out(flux):
    done = flux("-N2 -n8 -g1", "true", plugin='gpuseat = { default = "on", timout = 3 }')
    assert (done.status, done.err.count("ignores its setting timout = 3")) == (0, 1)
    assert done.err.count("flux run -o gpuseat=off") == 2


@pytest.mark.parametrize(
    ("script", "flags", "cause"),
    [
        (None, "on", "can't be started"),
        ("sleep 100", "on", "no answer in 1 s"),
        ("kill -SEGV $$", "on", "gave no answer"),
        ('exec gpuseat "$@"', "--polcy block", "--polcy"),
        ('exec gpuseat "$@"', "mps", "'mps' is no flag"),
    ],
    ids=["missing", "hangs", "crashes", "bad-flag", "bare-word"],
)
def test_if_gpuseat_fails_the_task_starts_as_it_was(flux, tmp_path, script, flags, cause):
    if script:
        (tmp_path / "gpuseat").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gpuseat").chmod(0o755)
    timeout = 1 if "sleep" in str(script) else 30
    site = f'gpuseat = {{ program = "{tmp_path}/gpuseat", timeout = {timeout} }}'
    done = flux(JOB, "probe", plugin=site, option=flags)
    assert done.ranks == flux(JOB, "probe").ranks
    (warning,) = done.err.splitlines()
    assert ("as Flux left it" in warning, cause in warning) == (True, True)


def test_a_plugin_that_lacks_its_other_files_stops_no_task(flux, tmp_path):
    shutil.copy(PLUGIN, tmp_path)
    done = flux(JOB, f"--env=FLUX_SHELL_RC_PATH={tmp_path} {SEAT}", option="on")
    assert (seats(done), "flux-task: No such file" in done.err) == ([""] * 4, True)


def test_a_missing_command_has_the_usual_status(flux):
    done = flux("-n1 -g1", "/missing", plugin="", option="on")
    assert (done.status, "/missing can't be run" in done.err) == (127, True)


def test_mps_lasts_as_long_as_the_task(flux):
    app = "sh -c 'test -S $CUDA_MPS_PIPE_DIRECTORY/control && echo $CUDA_MPS_PIPE_DIRECTORY'"
    path = {"PATH": f"{SOURCE}/tests/standins/mps:/usr/bin:/bin"}
    assert len(seats(flux("-N1 -n6 --exclusive", app, plugin="", option="--mps", env=path))) == 6


def test_the_plugin_observes_and_passes_the_status_on(flux, tmp_path):
    user = shlex.join(map(str, USER))
    script = f"sh -c '{user} use=0 exit=$((FLUX_TASK_RANK / 3 * 5))'"
    done = flux(JOB, script, plugin="", option=f"--observe --record {tmp_path}/seats")
    assert (done.status, printed_codes(done)) == (5, ["program-failed"])
    records = read_records(tmp_path / "seats")
    assert sorted(record["usage"]["exit_status"] for record in records) == [0, 0, 0, 5]
    for record in records:
        assert column(record["usage"]["gpus"], "serial") == column(record["gpus"], "serial")


def test_a_cancelled_job_leaves_its_observed_records(real, tmp_path):
    option = f"-o userrc={PLUGIN} -o gpuseat='--observe --record {tmp_path}/seats'"
    written = f"[ $(ls {tmp_path}/seats 2>/dev/null | grep -c 'json$') = 4 ]"
    real.shell(
        f"job=$(flux submit {JOB} {option} sleep 100); until {written}; do sleep 0.1; done; "
        "flux cancel $job; flux job wait-event $job clean"
    )
    assert [record["usage"]["signal"] for record in read_records(tmp_path / "seats")] == [15] * 4


def test_a_batch_script_is_not_seated_but_its_jobs_are(real, tmp_path):
    script = f"gpuseat run -v true 2>&1 | grep warning; {SEAT}; flux run {JOB} {SEAT}"
    done = real.shell(
        f"FLUX_SHELL_RC_PATH={PLUGIN.parent} flux alloc -N1 -o gpuseat sh -c {shlex.quote(script)}"
    )
    assert seats(done) == ["", *FOUR]


def test_a_batch_script_without_gpus_is_told_to_request_them(real):
    done = real.shell("flux alloc -n1 gpuseat doctor --json")
    assert done.codes[0] == "not-granted"
    assert "flux batch or flux alloc" in done.finding("mask-empty")["fix"]
