"""These tests cover `gpuseat record` and `gpuseat run --record`."""

import json
import os
import resource

import pytest
from support.launch import has_namespaces
from support.node import rank_of, slurm_task
from support.program import GPUSEAT, column, cpu_set, execute, gpuseat, need, validator
from support.records import read_records


def test_a_record_has_the_seat_and_the_real_binding(crossed, cores, tmp_path):
    done = crossed("run", "--record", tmp_path / "a/b", "sh", "-c", "echo $$", env=slurm_task(0, 2))
    (record,) = read_records(tmp_path / "a/b")
    validator("record").validate(record)
    assert [record[key] for key in ["job", "step", "rank", "size", "pid", "program"]] == [
        "77",
        "0",
        0,
        2,
        int(done.out),
        "sh",
    ]
    (gpu,) = record["gpus"]
    assert [gpu[key] for key in ["name", "pci", "uuid", "serial"]] == [
        crossed.gpus[0][key] for key in ["name", "pci", "uuid", "serial"]
    ]
    assert (gpu["link_width"], record["driver_version"], record["visible"]) == (
        16,
        "580.65.06",
        [gpu],
    )
    assert (cpu_set(record["cpus"]), record["numa"]) == ({cores[1]}, [1])
    assert record["env"]["CUDA_VISIBLE_DEVICES"] == "0"


def test_record_changes_nothing(four, tmp_path):
    seen = four("record", tmp_path / "r", "--", "env", env=slurm_task(1, 2)).env
    assert seen == execute("env", env=four.env | slurm_task(1, 2)).env
    (record,) = read_records(tmp_path / "r")
    assert (record["gpus"], len(record["visible"])) == ([], 4)
    assert cpu_set(record["cpus"]) == os.sched_getaffinity(0)


def test_a_site_can_record_every_run(four, tmp_path):
    four("run", *rank_of(1, 4), "true", env={"GPUSEAT_RECORD": str(tmp_path / "r")})
    assert column(read_records(tmp_path / "r")[0]["gpus"], "pci") == four.pci(1)


def test_scenario_24_secrets_long_values_and_bad_bytes(four, tmp_path):
    env = {
        "HF_TOKEN": "hunter2",
        "MY_API_KEY": "hunter2",
        "https_proxy": "http://me:hunter2@proxy:3128/?a=b&token=hunter2",
        "UNLISTED": "hunter2",
        "MY_LONG": "x" * 100_000,
        "NCCL_DEBUG": b'caf\xe9\x01"\\',
    }
    four("record", tmp_path / "r", "--env", "MY_*", "--env", "HF_*,https_proxy", env=env)
    (record,) = read_records(tmp_path / "r")
    assert record["env"] == {
        "HF_TOKEN": "***",
        "MY_API_KEY": "***",
        "https_proxy": "http://***@proxy:3128/?a=b&token=***",
        "MY_LONG": "x" * 100_000,
        "NCCL_DEBUG": 'caf\ufffd\x01"\\',
    }
    audited = gpuseat("audit", tmp_path / "r", "--json", "--html", tmp_path / "page.html")
    assert audited.json["ranks"][0]["env"] == record["env"]
    assert "hunter2" not in audited.out + (tmp_path / "page.html").read_text()


def test_scenario_25_a_failed_serial_is_null_alone(four, tmp_path):
    four.gpus[2]["serial"] = ""
    four("record", tmp_path / "r")
    visible = read_records(tmp_path / "r")[0]["visible"]
    assert column(visible, "serial") == [gpu["serial"] or None for gpu in four.gpus]
    assert column(visible, "uuid") == column(four.gpus, "uuid")


def test_an_unwritable_folder_stops_no_program(four):
    alone = four("record", "/proc/nowhere")
    assert alone.status == 125
    assert "[record-failed]" in alone.err
    for words in [["run", "--record", "/proc/nowhere"], ["record", "/proc/nowhere", "--"]]:
        done = four(*words, "echo", "ran")
        assert (done.status, done.out) == (0, "ran\n")
        assert "[record-failed]" in done.err


def test_a_limit_on_file_size_stops_no_program(four, tmp_path):
    done = four(
        "run",
        "--record",
        tmp_path / "r",
        "echo",
        "ran",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert (done.out, list((tmp_path / "r").iterdir())) == ("ran\n", [])


def test_a_full_disk_leaves_no_half_record(four):
    need(has_namespaces(), "root and namespaces")
    script = 'mount -t tmpfs -o size=4k none /mnt; "$0" run --record /mnt ls -A /mnt'
    done = execute("unshare", "--mount", "sh", "-ec", script, GPUSEAT, env=four.env)
    assert (done.status, done.out) == (0, "")
    assert "No space left" in done.err


@pytest.mark.parametrize("host", ["../../escape", "-rf", "a b\n"])
def test_odd_job_names_stay_inside_the_folder(four, tmp_path, host):
    four("record", tmp_path / "r", env=slurm_task(SLURM_JOB_ID=host))
    (file,) = (tmp_path / "r").iterdir()
    assert json.loads(file.read_text())["job"] == host


@pytest.mark.parametrize("command", [["record"], ["run", "--record"]])
def test_a_record_says_why_it_has_no_serials(four, tmp_path, command):
    four.settings["nvml"] = "hang"
    done = four(*command, tmp_path / "seats", "--deadline", 1, "--", "true")
    (record,) = read_records(tmp_path / "seats")
    assert (done.status, column(record["findings"], "code")) == (0, ["management-failed"])
    assert "[management-failed]" in done.err
