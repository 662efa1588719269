"""These tests run `gpuseat check` on mock GPU drivers."""

import csv
import json
import re
import subprocess
import time

import pytest
from support.node import rank_of, shaped, slurm_task
from support.program import BASE_ENV, GPUSEAT, column, execute, gpuseat, validator
from support.records import read_records
from support.slurm import slurm_on

QUICK = ["--seconds", "0.05"]
TESTS = [
    "arithmetic",
    "fp64",
    "matrix",
    "memory",
    "host_to_device",
    "device_to_host",
    "both_ways",
    "on_device",
]


@pytest.fixture
def two(here):
    return here.add_nvidias(2)


def test_a_healthy_node_is_clean_and_every_gpu_is_tested(two):
    said = two("check", "--json", *QUICK)
    assert (said.status, said.codes) == (0, [])
    results = said.json["results"]
    assert [(each["gpus"][0]["pci"], each["test"]) for each in results] == [
        (pci, test) for pci in two.pci(0, 1) for test in TESTS
    ]
    assert all(column(results, "verified"))
    assert results[0]["gflops"] == pytest.approx(65000, rel=1e-3)
    assert results[0]["peak_gflops"] == pytest.approx(132 * 128 * 2 * 1.98)
    assert column(said.json["health"], "clock_mhz") == [1980, 1980]
    text = two("check", *QUICK).out
    assert re.search(r"0000:2a:00.0 +1654321000001 +620.0 +65.0 +97% +33.0 +1980 ", text)
    assert re.search(r"0000:2a:00.0 +0.2 +3000\S* +50\S* +50\S* +2000\S* +ok", text)
    assert max(map(len, text.splitlines())) <= 80
    assert text.endswith("Nothing is wrong.\n")


@pytest.mark.parametrize(
    ("trait", "code"),
    [
        ({"gflops": 30000}, "slow-gpu"),
        ({"link_speed": 12}, "slow-gpu"),
        ({"gflops": 36000, "mhz": 1100}, "slow-gpu"),
        ({"wrong_launch": 1}, "verify-failed"),
        ({"wrong_launch": 30}, "verify-failed"),
        ({"wrong_launch": 5, "loses_block": 1}, "verify-failed"),
        ({"fault": "corrupt"}, "verify-failed"),
        ({"fault": "corrupt", "sound_below": 1 << 20}, "verify-failed"),
        ({"matrix_gflops": 400_000}, "slow-gpu"),
        ({"memory_speed": 1900}, "slow-gpu"),
        ({"fp64_gflops": 16_000}, "slow-gpu"),
        ({"kernel": "stall"}, "runtime-hung"),
        ({"kernel": "fails"}, "check-failed"),
        ({"clock_reasons": 0x40}, "gpu-throttled"),
        ({"ecc": 2}, "memory-error"),
    ],
    ids=str,
)
def test_a_faulty_card_is_named_by_serial_and_fails_a_prolog(two, trait, code):
    two.gpus[1] |= trait
    said = two("check", "--json", "--timeout", 10 if "kernel" in trait else 60, *QUICK)
    assert (said.status, set(said.faults)) == (1, {code})
    assert two.gpus[1]["serial"] in said.finding(code)["message"]
    assert two.gpus[0]["serial"] not in json.dumps(said.json["findings"])


def test_a_lone_gpu_is_judged_by_its_own_peak(here):
    here.add_nvidia(gflops=30000)
    assert "a peak at its clock" in here("check", "--json", *QUICK).finding("slow-gpu")["message"]


def test_a_clock_that_stays_low_under_load_is_a_fault(here):
    here.add_nvidia(gflops=11300, mhz=345)
    said = here("check", "--json", *QUICK)
    assert (said.status, said.faults) == (1, ["gpu-throttled"])


def test_a_lone_rank_tests_every_mig_slice_whatever_the_defaults(two):
    two.add_slices(two.gpus[0], [0, 1])
    two.gpus[1]["wrong_launch"] = 3
    said = two("check", *QUICK, env={"GPUSEAT_GPUS_PER_RANK": "1"})
    assert said.status == 1
    assert "Tested 3 of 3 GPUs" in said.out


def test_a_link_that_is_down(four):
    for gpu in range(4):
        four.add_nvlinks(gpu, "switch", 18 - 6 * (gpu == 2))
    assert four("check", "--json", *QUICK).faults == ["link-down"]


@pytest.mark.parametrize("count", [1, 2])
def test_a_lost_gpu_is_an_error_and_no_fault_of_its_neighbours(here, tmp_path, count):
    here.add_nvidias(count).gpus[-1]["fault"] = "lost"
    said = here("check", *QUICK)
    assert (said.status, "gpu-lost" in said.out) == (1, True)
    here("check", tmp_path / "seats", *QUICK)
    table = gpuseat("audit", "--csv", tmp_path / "seats")
    assert table.status == 1
    rows = [row for row in csv.DictReader(table.out.splitlines()) if "gpu-lost" in row["faults"]]
    assert column(rows, "pci") == here.pci(-1)


def test_fewer_gpus_than_slurm_gave(two):
    said = two("check", "--json", *QUICK, env=slurm_task(SLURM_GPUS_ON_NODE="3"))
    assert (said.status, said.faults) == (1, ["gpu-missing"])


def test_a_busy_gpu_is_left_alone(two):
    two.gpus[0]["kernel"] = "stall"
    two.records.append({"kind": "context", "uuid": two.gpus[0]["uuid"], "pid": 1})
    said = two("check", "--json", *QUICK)
    assert (said.status, said.faults) == (0, ["gpu-busy"])
    assert {each["gpus"][0]["pci"] for each in said.json["results"]} == set(two.pci(1))
    assert len(said.json["health"]) == 2
    assert "Tested 1 of 2 GPUs" in two("check", *QUICK).out


def test_a_lease_keeps_a_check_off_unless_it_is_the_checks_own(here):
    here.add_nvidia()
    inside = here("lease", GPUSEAT, "check", *QUICK)
    assert "Tested 1 of 1 GPU" in inside.out
    holder = [GPUSEAT, "lease", "sh", "-c", "echo; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(holder, env=BASE_ENV | here.env, **pipes) as lease:
        lease.stdout.readline()
        assert here("check", "--json", *QUICK).faults == ["gpu-busy"]


def test_an_intruder_ends_a_soak_and_accuses_no_card(here):
    gpu = here.add_nvidia(kernel="paced", gflops=30000)
    soak = [GPUSEAT, "check", "--json", "--seconds", "600"]
    with subprocess.Popen(soak, env=BASE_ENV | here.env, stdout=subprocess.PIPE) as check:
        while not (here.root / "fp32.ptx").exists():
            time.sleep(0.05)
        here.records.append({"kind": "context", "uuid": gpu["uuid"], "pid": 1})
        assert here.env
        said = json.loads(check.communicate(timeout=60)[0])
    assert (check.returncode, column(said["findings"], "code")) == (0, ["gpu-busy"])
    assert "meanwhile" in said["findings"][0]["message"]


def test_a_fault_of_the_software_is_no_verdict_on_the_card(two, tmp_path):
    two.settings["module"] = 221
    said = two("check", "--json", *QUICK)
    assert (said.status, set(said.faults)) == (2, {"not-checked"})
    assert two("check", tmp_path / "seats", *QUICK).status == 0
    verdict = gpuseat("audit", "--json", tmp_path / "seats")
    assert (verdict.json["bad_nodes"], verdict.json["seen"]["checked"]) == ([], 0)
    assert "not-checked" in verdict.faults


def test_intel_gpus_are_said_to_be_untested(here):
    here.add_intel(0x18)
    said = here("check", "--json")
    assert (said.status, said.faults) == (2, ["not-checked"])


def test_an_amd_card_is_named_too(here):
    here.add_amd(0xC1)
    here.add_amd(0xC6, serial="692201001")
    for gpu in here.gpus:
        here.write(f"{gpu['folder']}/hwmon/hwmon3", freq1_input=1_700_000_000)
    here.gpus[1]["wrong_launch"] = 5
    said = here("check", "--json", *QUICK)
    assert (said.status, said.faults) == (1, ["verify-failed"])
    assert "692201001" in said.finding("verify-failed")["message"]
    assert "on compute unit 17" in said.finding("verify-failed")["message"]
    assert column(said.json["health"], "clock_mhz") == [1700, 1700]


def test_ranks_leave_records_even_with_no_gpu(two, tmp_path):
    seats = tmp_path / "seats"
    for rank, mask in enumerate(["0,1", ""]):
        env = slurm_task(rank, 2, CUDA_VISIBLE_DEVICES=mask)
        said = two("check", seats, *QUICK, "--bind", "none", env=env)
        assert (said.status, said.out) == (0, "")
    records = read_records(seats)
    for record in records:
        validator("record").validate(record)
    assert column(records, "failed") == [False, True]
    assert gpuseat("audit", seats).status == 1


def test_a_record_that_cannot_be_written_fails_the_check(two):
    said = two("check", "/proc/nowhere", *QUICK, *rank_of(0, 2))
    assert said.status == 1
    assert "No record can be written" in said.err


def test_a_record_on_standard_output_is_one_line(two):
    line = two("check", "-", *QUICK).out
    assert line.count("\n") == 1
    said = execute(GPUSEAT, "audit", "-", input=line.encode(), stdin=None)
    assert "2 of them tested under load" in said.out
    assert said.out.endswith("Nothing is wrong.\n")


@pytest.mark.parametrize("newer", [False, True], ids=["system", "newer"])
def test_two_nodes_under_slurm(tmp_path, newer):
    nodes = {name: shaped(tmp_path / name, [0, 0, 1, 1], 2, 4, 1) for name in ["node1", "node2"]}
    for gpu in nodes["node2"].gpus:
        gpu["serial"] = gpu["serial"].replace("165", "299")
    _, slow, wrong, hung = nodes["node2"].gpus
    slow["gflops"], wrong["wrong_launch"], hung["kernel"] = 48000, 7, "stall"
    assert nodes["node2"].env
    on_own_node = f"sh -c 'GPUSEAT_SYSROOT={tmp_path}/$SLURMD_NODENAME exec \"$@\"' -"
    check = f"-N2 --gres=gpu:4 {on_own_node} gpuseat check --seconds 0.05 --timeout 15"
    with slurm_on(nodes["node1"], newer=newer) as run:
        seats, log = tmp_path / "seats", tmp_path / "log"
        verdicts = [
            run(f"srun -n8 {check} {seats} && gpuseat audit --json {seats}"),
            run(f"srun -n2 --label {check} - >{log} 2>&1 && gpuseat audit --json {log}"),
        ]
        for said in verdicts:
            assert said.status == 1, said.err
            assert said.json["seen"]["checked"] == 7
            named = {"slow-gpu": slow, "verify-failed": wrong, "runtime-hung": hung}
            assert sorted(said.faults) == sorted(named)
            for code, gpu in named.items():
                assert gpu["serial"] in said.finding(code)["message"]
                assert "On node2" in said.finding(code)["message"]
        # Excluding the bad node leaves only node1, so a job runs there and a two-node job is
        # refused.
        exclude = f"sbatch --exclude=$(gpuseat audit --bad-nodes {seats})"
        assert run(f"{exclude} --wait -o {log} --wrap hostname").status == 0
        assert log.read_text() == "node1\n"
        assert run(f"{exclude} --test-only -N2 --wrap true").status != 0
