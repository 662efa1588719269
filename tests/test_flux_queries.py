"""These tests check how often gpuseat asks Flux about a job, and what it does with no answer."""

import collections
import json

import pytest
from support.flux import falling_node, replayed_flux
from support.observing import printed_codes
from support.program import column

JOB = "-N2 -n8 -g1 -c4"
SEATS = ["0/4", "1/4", "2/4", "3/4"] * 2


@pytest.fixture
def flux(tmp_path):
    """Returns a function that runs a job, and returns its Result and the counts of its queries."""
    log = tmp_path / "queries"
    with replayed_flux(falling_node(tmp_path / "node"), tmp_path) as cluster:

        def run(flags, command, env=None, **options):
            log.write_text("")
            done = cluster(flags, command, env={"FLUX_QUERY_LOG": log} | (env or {}), **options)
            return done, collections.Counter(
                line.split()[0] for line in log.read_text().splitlines()
            )

        yield run


def test_each_node_asks_once_however_many_tasks_and_commands_it_has(flux):
    done, queries = flux(JOB, "sh -c 'gpuseat count >/dev/null; gpuseat run gpuseat run probe'")
    assert column(done.ranks, "seat") == SEATS
    assert queries == {"eventlog": 2, "info": 4}


def test_a_job_on_one_node_needs_no_task_map(flux):
    assert flux("-N1 -n4 --exclusive", "gpuseat run true")[1] == {"info": 2}


def test_the_task_map_is_read_without_the_command_that_can_hang(flux, tmp_path):
    # In Flux 0.88, `flux job taskmap` can hang in the first job of a broker.
    flux(JOB, "gpuseat run true")
    queries = (tmp_path / "queries").read_text().splitlines()
    assert {query for query in queries if not query.startswith("info ")} == {
        "eventlog wait-event --unformatted exec.eventlog shell.start"
    }


def test_with_the_plugin_nobody_asks(flux):
    done, queries = flux(JOB, "gpuseat run probe", plugin="")
    assert (column(done.ranks, "seat"), queries) == (SEATS, {})


def test_the_description_of_another_job_is_not_believed(flux):
    stale = {"GPUSEAT_FLUX_JOB": "id=other tasks=8 cores=16 gpus=0-3"}
    assert column(flux(JOB, "gpuseat run probe", stale)[0].ranks, "seat") == SEATS


def test_a_warning_before_the_answer_does_no_harm(flux):
    done, _ = flux(JOB, "gpuseat run probe", {"BEFORE_ANSWER": "echo flux: WARNING: old >&2"})
    assert column(done.ranks, "seat") == SEATS


@pytest.mark.parametrize(
    ("before", "cause", "fix"),
    [
        ("sleep 100", "no answer within 40%", "Raise GPUSEAT_DEADLINE."),
        ("echo flux_open: refused; exit 1", "flux_open: refused", "such as FLUX_URI"),
        ("printf damaged", "unknown format", "can run flux job info"),
    ],
    ids=["hangs", "fails", "damaged"],
)
def test_without_an_answer_the_tasks_start_after_one_warning_a_node(flux, before, cause, fix):
    done, queries = flux(JOB, "gpuseat run probe", {"BEFORE_ANSWER": before})
    assert column(done.ranks, "seat") == ["0/?", "1/?", "2/?", "3/?"] * 2
    assert len({rank["gpus"][0] for rank in done.ranks}) == 4
    assert printed_codes(done) == ["launcher-query-failed"] * 2
    assert cause in done.err
    assert fix in done.err
    assert queries == {"eventlog": 2}


@pytest.mark.parametrize(
    ("change", "cause", "fix"),
    [
        ("FLUX_JOB_TMPDIR=/missing", "can't be used (No such file", "mount that folder"),
        ("env -u FLUX_JOB_TMPDIR", "FLUX_JOB_TMPDIR is not set", "fix: Keep FLUX_JOB_TMPDIR set"),
        ("env -u FLUX_KVS_NAMESPACE", "NAMESPACE is not set", "fix: Keep FLUX_KVS_NAMESPACE"),
        ("PATH=/missing", "not on PATH", "fix: Put flux on the task's PATH."),
    ],
)
def test_a_task_that_lacks_what_the_query_needs_is_told_what_to_restore(flux, change, cause, fix):
    done, queries = flux(
        JOB, f"sh -c 'program=$(command -v gpuseat); {change} $program run /bin/true'"
    )
    assert (done.status, queries) == (0, {})
    assert cause in done.err
    assert fix in done.err


def test_a_job_on_one_node_needs_no_kvs_namespace(flux):
    done, _ = flux("-N1 -n4 --exclusive", "env -u FLUX_KVS_NAMESPACE gpuseat run probe")
    assert (column(done.ranks, "seat"), done.err) == (SEATS[:4], "")


@pytest.mark.parametrize("number", [1e79, 4294967296])
def test_a_number_that_fits_no_int_is_refused(flux, number):
    event = {"context": {"taskmap": {"map": [[number, 2, 4, 1]]}}}
    answers = json.dumps({"shell.start": event})
    done, _ = flux(JOB, f"env REPLAYED_ANSWERS='{answers}' gpuseat run probe")
    assert printed_codes(done) == ["launcher-query-failed"] * 2
    assert "a number that is out of range" in done.err
