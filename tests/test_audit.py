"""These tests run `gpuseat audit` on jobs from real launchers and on generated records."""

import csv
import io
import json

import pytest
from support.launch import mpiexec, on_two_hosts, with_slurm
from support.node import barred
from support.program import GPUSEAT, RELEASES, column, execute, gpuseat
from support.records import make_record, write_records
from support.terminal import on_terminal

SRUN = ["srun", "-N2", "--ntasks-per-node=2"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my records"


def audit(folder, *flags):
    return gpuseat("audit", folder, "--json", *flags)


def launch(node, *command):
    done = execute(*command, env=node.env)
    assert done.status == 0, done.err


def job(nodes=2, **options):
    return [make_record(rank, 8 * nodes, **options) for rank in range(8 * nodes)]


def test_a_correct_slurm_job_audits_clean(crossed, folder):
    launch(
        crossed, *with_slurm(), *SRUN, "--gres=gpu:2", GPUSEAT, "run", "--record", folder, "true"
    )
    audited = audit(folder)
    assert (audited.status, audited.codes) == (0, [])
    assert column(audited.json["ranks"], "host") == ["node1", "node1", "node2", "node2"]
    assert "node[1-2] (2 nodes alike)" in gpuseat("audit", folder).out


def test_a_correct_mpi_job_audits_clean(crossed, folder, mpi):
    launch(crossed, *on_two_hosts(mpi, 2, 1), GPUSEAT, "run", "--record", folder, "true")
    assert audit(folder).codes == []
    assert "3 ranks on 2 nodes" in gpuseat("audit", folder).out


def test_the_finding_on_sharing_counts_every_shared_gpu(folder):
    write_records(folder, [make_record(rank, 8, gpu=rank // 2) for rank in range(8)])
    message = audit(folder).finding("shared-gpu")["message"]
    assert message.endswith("In all, 4 of the node's GPUs are shared.")


@pytest.mark.parametrize("gpus", [2, 4])
def test_slurm_binds_every_rank_to_gpu_0(four, folder, gpus):
    launch(
        four,
        *with_slurm(),
        *SRUN,
        f"--gres=gpu:{gpus}",
        "--gpu-bind=map_gpu:0",
        GPUSEAT,
        "record",
        folder,
    )
    audited = audit(folder)
    assert (audited.status, audited.faults) == (1, ["shared-gpu", "idle-gpu"])
    message = audited.finding("shared-gpu")["message"]
    for part in [
        "node1, ranks 0-1",
        four.gpus[0]["serial"],
        f"while {gpus - 1} granted",
        "Likewise on node2",
    ]:
        assert part in message


@pytest.mark.parametrize(
    ("wrapper", "codes"),
    [
        ("", ["unseated"]),
        ("CUDA_VISIBLE_DEVICES=0 taskset -c $second", ["shared-gpu", "idle-gpu", "shared-cores"]),
        ("CUDA_VISIBLE_DEVICES=$rank taskset -c $((rank ? second : first))", ["far-cpus"]),
        ("CUDA_VISIBLE_DEVICES=$rank taskset -c $((rank ? first : second))", []),
        ("CUDA_VISIBLE_DEVICES=", ["idle-gpu", "no-device"]),
        ("[ $rank = 1 ] && exit;", ["missing-rank"]),
    ],
)
def test_faults_planted_under_mpi(crossed, cores, folder, mpi, wrapper, codes):
    script = f"""first={cores[0]} second={cores[1]} rank=$OMPI_COMM_WORLD_RANK$PMI_RANK
        {wrapper} "$0" record "$1" """
    launch(crossed, *mpiexec(mpi, "-n", 2), "sh", "-c", script, GPUSEAT, folder)
    assert audit(folder).faults == codes


def test_nodes_that_differ_in_driver_and_link(crossed, folder):
    narrow = f"{crossed.gpus[1]['folder']}/current_link_width"
    script = f"""if [ $SLURM_NODEID = 1 ]; then
        cp -a $GPUSEAT_SYSROOT $GPUSEAT_SYSROOT$SLURM_PROCID; cd $GPUSEAT_SYSROOT$SLURM_PROCID
        echo 570.1 > proc/driver/nvidia/version; echo 4 > {narrow}; GPUSEAT_SYSROOT=$PWD
    fi; exec "$0" run --record "$1" true"""
    launch(crossed, *with_slurm(), *SRUN, "--gres=gpu:2", "sh", "-c", script, GPUSEAT, folder)
    audited = audit(folder)
    assert audited.codes == ["driver-differs", "narrow-link"]
    assert "570.1 on node2; 580.65.06 on node1" in audited.finding("driver-differs")["message"]
    for part in ["node2", crossed.gpus[1]["serial"], "x4 of x16"]:
        assert part in audited.finding("narrow-link")["message"]


def test_scenario_8_every_rank_says_device_0_and_none_shares(here, folder):
    here.add_nvidias(2)
    confined = f"LD_PRELOAD={barred()['LD_PRELOAD']} STANDIN_BARRED=nvidia$((1 - SLURM_LOCALID))"
    script = f'{confined} CUDA_VISIBLE_DEVICES=0 "$0" record "$1"'
    launch(here, *with_slurm(), *SRUN, "--gpus-per-task=1", "sh", "-c", script, GPUSEAT, folder)
    audited = audit(folder)
    assert [
        (gpu["ordinal"], gpu["index"]) for rank in audited.json["ranks"] for gpu in rank["gpus"]
    ] == [(0, 0)] * 4
    assert (audited.status, audited.faults) == (0, ["peers-hidden"])
    assert "IPC" in audited.finding("peers-hidden")["message"]
    assert "--gpu-bind=none" in audited.finding("peers-hidden")["fix"]


def test_even_sharing_is_a_note(here, folder):
    here.add_nvidias(2)
    launch(here, *mpiexec("mpich", "-n", 4), GPUSEAT, "run", "--record", folder, "true")
    audited = audit(folder)
    assert (audited.status, audited.finding("shared-gpu")["severity"]) == (0, "note")


def test_launches_into_one_folder_are_never_merged(crossed, folder):
    # Each Slurm launch below starts a new cluster, so both Slurm jobs are job 1, step 0.
    for command in [
        [*with_slurm(), *SRUN, "--gres=gpu:2"],
        mpiexec("mpich", "-n", 2),
        mpiexec("openmpi", "-n", 2),
    ] * 2:
        launch(crossed, *command, GPUSEAT, "run", "--record", folder, "true")
    audited = audit(folder)
    assert (len(audited.json["ranks"]), audited.codes) == (16, [])
    assert gpuseat("audit", folder).out.count(" ranks on ") == 6


def test_a_second_launch_does_not_fill_the_firsts_gap(folder):
    later = [{**record, "launch": "901@2", "time": record["time"] + 60_000} for record in job()]
    audited = audit(write_records(folder, job()[:-1] + later))
    assert audited.codes == ["missing-rank"]
    assert (
        "(launch 1): 1 of 16 ranks left no record: 15."
        in audited.finding("missing-rank")["message"]
    )


def test_every_crowded_core_is_marked(folder):
    records = [
        {**record, "cpus": str(32 * (record["rank"] // 4)), "cores": None} for record in job(1)
    ]
    assert gpuseat("audit", write_records(folder, records), "--csv").out.count("shared-cores") == 8


def test_only_the_fixed_keys_are_needed(folder):
    keys = [
        "job",
        "step",
        "rank",
        "size",
        "local_rank",
        "host",
        "pid",
        "gpus",
        "visible",
        "cpus",
        "env",
    ]
    audited = audit(write_records(folder, [{key: record[key] for key in keys} for record in job()]))
    assert (len(audited.json["ranks"]), audited.codes) == (16, [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ('{"host": "n", "visible": [', "cut short"),
        ("[1]", "not a record"),
        ("\xff", "not JSON"),
        ('{"host": "n", "visible": 3}', "wrong type"),
        ('{"host": "n", "visible": [], "rank": -1}', '"rank"'),
        ('{"host": "n", "visible": [], "cpus": "9-1"}', "9-1"),
        ('{"host": "n", "visible": [], "local_size": 70000}', "65536 ranks"),
        ('{"host": "n", "visible": [], "schema": 2}', "newer"),
        ("[" * 10**6, "nests deeper"),
        ("[" + "0," * 10**6, "more than"),
        (" " * (17 << 20), "larger than"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_damaged_record_is_named_and_the_rest_audited(folder, text, words):
    (write_records(folder, job()) / "broken.json").write_text(text)
    audited = audit(folder)
    assert (len(audited.json["ranks"]), audited.codes) == (16, ["bad-record"])
    assert "broken.json" in audited.finding("bad-record")["message"]
    assert words in audited.finding("bad-record")["message"]


def test_records_as_windows_saves_them(folder):
    expected = audit(write_records(folder, job())).out
    for file in list(folder.iterdir()):
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
        file.rename(file.with_suffix(".JSON"))
    assert audit(folder).out == expected


def test_no_records_is_no_answer(tmp_path):
    assert (
        audit(tmp_path).status == audit(tmp_path / "absent").status == gpuseat("audit").status == 2
    )


def test_text_stays_text_in_csv_and_on_the_terminal(folder):
    host = '=cmd|"/c calc",\x1b[2J\n'
    write_records(folder, [{**record, "host": host} for record in job(1)])
    rows = list(csv.DictReader(io.StringIO(gpuseat("audit", folder, "--csv").out)))
    assert column(rows, "host") == ['\'=cmd|"/c calc",\\x1b[2J\\n'] * 8
    assert column(rows, "serial") == [record["gpus"][0]["serial"] for record in job(1)]
    assert "\x1b" not in gpuseat("audit", folder).out


def test_a_long_audit_shows_progress_and_stays_compact(folder):
    shown = on_terminal("audit", write_records(folder, job(70)))
    assert "Read 500 of 560 records" in shown
    assert "node[00000-00069] (70 nodes alike)" in shown
    assert shown.count("\n") < 20


def test_a_slow_gpu_is_told_from_a_shared_link(folder):
    records = job(4, speed=50)
    for record in records[:2]:
        record["results"][0].update(gb_per_s=25, link="one switch")
    assert audit(write_records(folder, records)).codes == []
    records[1]["results"][0]["gb_per_s"] = 12
    audited = audit(write_records(folder / "again", records))
    assert audited.codes == ["slow-gpu"]
    assert records[1]["gpus"][0]["serial"] in audited.finding("slow-gpu")["message"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_releases_files_still_open_whole(release):
    def includes(new, old):
        if isinstance(old, dict):
            return all(
                key in new and includes(new[key], old[key])
                for key in old.keys() - {"message", "fix", "evidence", "detail"}
            )
        if isinstance(old, list):
            # A newer `gpuseat doctor` may check more layers, so compare only the old ones.
            layers = [each["layer"] for each in old if isinstance(each, dict) and "layer" in each]
            new = [each for each in new if each["layer"] in layers] if layers else new
            return len(new) == len(old) and all(map(includes, new, old))
        return new == old

    machine = ["--machine", release / "node.xml"]
    for words in [
        ["list", *machine],
        ["count", *machine],
        ["doctor", *machine],
        ["plan", "-n", 3, *machine],
        ["audit", release / "records"],
        *([["topo", *machine]] if (release / "topo.json").exists() else []),
    ]:
        assert includes(
            gpuseat(*words, "--json").json, json.loads((release / f"{words[0]}.json").read_text())
        ), words
    stored = [json.loads(file.read_text()) for file in sorted((release / "records").iterdir())]
    opened = audit(release / "records").json["ranks"]
    assert includes([{"schema": 1, "findings": [], **record} for record in opened], stored)
