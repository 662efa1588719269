"""These tests run the real HIP library on a simulated kernel driver with four GPUs."""

import ctypes.util
import json
import os
import random
import shlex
import shutil

import pytest
from support.launch import with_fake_amd, with_slurm
from support.program import DATA, GPUSEAT, PROBE, STANDINS, execute, gpuseat, need
from support.smi import comparison_of

PCI = [f"0000:{bus}:00.0" for bus in ["c1", "c6", "45", "d1"]]


@pytest.fixture
def hip():
    """Returns the command that runs the test program `probe` with a real HIP library.

    The library is the one that GPUSEAT_TEST_HIP names, or else the system's.
    """
    library = need(
        os.environ.get("GPUSEAT_TEST_HIP") or ctypes.util.find_library("amdhip64"), "libamdhip64"
    )
    need((STANDINS / "libkfd.so").exists(), "libdrm's headers")
    return ["env", "HSA_DISABLE_IMAGE=1", f"LD_PRELOAD={STANDINS}/libkfd.so", str(PROBE), library]


def outputs(commands):
    """Runs `commands` on one simulated AMD node, and returns each command's parsed JSON output."""
    script = "\n".join(
        f"{shlex.join(map(str, command))} | tr -d '\\n'; echo" for command in commands
    )
    return [
        json.loads(line)
        for line in execute(*with_fake_amd(), "sh", "-c", script, timeout=300).out.splitlines()
    ]


def under(env):
    return ["env", *(f"{name}={value}" for name, value in env.items())]


def test_predictions_equal_what_hip_6_3_answered():
    answers = [json.loads(line) for line in (DATA / "hip-answers.jsonl").read_text().splitlines()]
    listed = outputs(
        [*under(answer["env"]), GPUSEAT, "list", "--json", "--ask", "never"] for answer in answers
    )
    for answer, said in zip(answers, listed, strict=True):
        shown = sorted(
            (gpu["ordinal"], gpu["pci"]) for gpu in said["gpus"] if gpu["ordinal"] is not None
        )
        assert shown == list(enumerate(answer["pci"])), answer


def layered_masks(rng):
    """Returns random *_VISIBLE_DEVICES variables, and the GPUs that they leave visible."""
    env, left = {}, PCI
    for name in [
        "ROCR_VISIBLE_DEVICES",
        rng.choice(["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]),
    ]:
        if rng.random() < 0.7:
            picked = rng.sample(range(len(left)), rng.randint(1, len(left)))
            env[name] = ",".join(map(str, picked)) + rng.choice(["", "", ",", ",9,0"])
            left = [left[at] for at in picked]
    return env, left


@pytest.mark.parametrize("seed", range(10))
def test_hip_sees_exactly_the_planned_gpus(hip, seed):
    rng = random.Random(seed)
    env, left = layered_masks(rng)
    ranks = rng.randint(1, 6)
    flags = ["--policy", rng.choice(["block", "round-robin"])]
    runs = (
        [*under(env), GPUSEAT, "run", *flags, "--local-rank", rank, "--local-size", ranks, *hip]
        for rank in range(ranks)
    )
    unseated, plan, *seen = outputs(
        [[*under(env), *hip], [*under(env), GPUSEAT, "plan", "-n", ranks, *flags, "--json"], *runs]
    )
    assert unseated["gpus"] == left
    assert [rank["gpus"] for rank in seen] == [
        [gpu["pci"] for gpu in seat["gpus"]] for seat in plan["seats"]
    ]
    assert {pci for rank in seen for pci in rank["gpus"]} == set(
        left if "block" in flags else left[:ranks]
    )


def test_scenario_15_under_real_srun_each_task_gets_the_gpu_that_slurm_meant(hip):
    job = [*with_fake_amd(), *with_slurm(), "srun", "-N2", "-n8", "--gpus-per-task=1"]
    assert [rank["gpus"] for rank in execute(*job, *hip).ranks] == [PCI[:1], [], [], []] * 2
    seated = execute(*job, GPUSEAT, "run", *hip)
    assert [rank["gpus"] for rank in seated.ranks] == [[pci] for pci in PCI] * 2
    assert "Slurm meant" in seated.err


def test_ask_always_goes_to_the_real_runtime(hip):
    env = {"ROCR_VISIBLE_DEVICES": "2,0", "LD_LIBRARY_PATH": os.path.dirname(hip[-1])}
    asked = gpuseat(
        "list", "--json", "--ask", "always", env=env, under=[*with_fake_amd(), *hip[:3]]
    )
    assert [gpu["ordinal"] for gpu in asked.json["gpus"]] == [1, None, 0, None]
    assert (asked.json["runtimes"]["hip"]["source"], asked.codes) == ("asked", ["order-mismatch"])


def test_observing_sends_hips_log_to_a_file_and_changes_no_output(hip):
    """Without the preloaded driver HIP fails to start, which it logs."""
    for command in hip, ["env", *hip[-2:]]:
        plain = execute(*with_fake_amd(), *command)
        observed = execute(*with_fake_amd(), GPUSEAT, "observe", *command)
        assert json.loads(observed.out)["gpus"] == json.loads(plain.out)["gpus"]
        own = [line for line in observed.err.splitlines() if not line.startswith("gpuseat")]
        assert (observed.status, own) == (plain.status, plain.err.splitlines())


def test_the_hardware_report_with_the_real_runtime_and_rocm_smi(hip):
    """The simulated driver never finishes doctor's kernel, so a short deadline ends that wait."""
    need(shutil.which("rocm-smi"), "rocm-smi")
    # rocm-smi refuses to start unless sysfs lists the amdgpu module.
    load_module = (
        "mount -t tmpfs none /sys/module && mkdir /sys/module/amdgpu && "
        'echo live >/sys/module/amdgpu/initstate && exec "$@"'
    )
    under = [*with_fake_amd(), "sh", "-c", load_module, "sh", *hip[:3]]
    env = {"LD_LIBRARY_PATH": os.path.dirname(hip[-1])}
    said = gpuseat("doctor", "--run", "--report", "--deadline", 3, env=env, under=under)
    tables = comparison_of(said.out)
    for key, rows in {"Order": 4, "Links": 4, "Affinity": 4, "Masks": 7, "Seats": 4}.items():
        assert [row[0] for row in tables[key]] == ["yes"] * rows, said.out
    assert [row[0] for row in tables["Peers"]] == ["n/a"] * 4
    # rocm-smi 5.2 numbers the GPUs by their DRM cards, and later releases by their PCI addresses.
    assert [row[2] for row in tables["Indices"]] in (PCI, sorted(PCI))
