"""These tests cover the memory, matrix, FP64 and link tests of `gpuseat check`, on mock drivers."""

import csv
import re

import pytest
from support.launch import program
from support.program import column, compile_with, execute, gpuseat

MIB = 1 << 20
# The mock GPUs have this much free memory.
FREE = 256 * MIB


def check(node):
    said = node("check", "--json", "--seconds", "0.05")
    said.results = {each["test"]: each for each in said.json["results"]}
    return said


@pytest.mark.parametrize("fault", ["stuck_word", "aliased_word"])
def test_the_first_bad_address_is_named(here, fault):
    here.add_nvidia(**{fault: 12_345_678})
    said = check(here)
    address = int((here.root / "bad-address").read_text())
    assert (said.status, said.results["memory"]["bad_address"]) == (1, address)
    assert hex(address) in said.finding("verify-failed")["message"]


@pytest.mark.parametrize(
    ("traits", "least", "most"),
    [
        ({}, 0.95, 0.98),
        ({"largest_block": 70 * MIB}, 0.95, 0.98),
        ({"display": 1}, 0.4, 0.5),
        ({"name": "NVIDIA GB10", "memory": "system"}, 0.05, 0.07),
    ],
    ids=["alone", "fragmented", "with a display", "the system's own"],
)
def test_how_much_memory_is_tested(here, traits, least, most):
    here.add_nvidia(**traits)
    said = check(here)
    assert (said.status, said.faults) == (0, [])
    assert least <= said.results["memory"]["bytes"] / FREE <= most


@pytest.mark.parametrize(
    ("test", "launch"), [("matrix", 1), ("matrix", 20), ("fp64", 9), ("fp32", 2)]
)
def test_a_wrong_result_names_the_multiprocessor(here, tmp_path, test, launch):
    here.add_nvidia(wrong_test=test, wrong_launch=launch)
    assert here("check", tmp_path / "seats", "--seconds", "0.05").status == 0
    said = gpuseat("audit", "--json", tmp_path / "seats")
    (wrong,) = (each for each in said.json["ranks"][0]["results"] if not each["verified"])
    assert (wrong["test"], wrong["bad_processors"]) == (test.replace("fp32", "arithmetic"), [17])
    assert "multiprocessor 17" in said.finding("verify-failed")["message"]


def test_a_card_with_no_bf16_uses_fp16(here):
    here.add_nvidia(capability=75, gflops=33000)
    said = check(here)
    assert (said.codes, said.results["matrix"]["format"]) == ([], "fp16")


@pytest.mark.parametrize("lacking", ["card", "driver"])
def test_a_missing_matrix_unit_is_skipped_with_a_note(here, lacking):
    here.add_nvidia(capability=61 if lacking == "card" else 90)
    here.settings |= {"module": 222, "refused_program": "bf16"}
    said = check(here)
    assert (said.status, said.faults, "matrix" in said.results) == (0, [], False)
    assert "matrix test was skipped" in " ".join(here("check", "--seconds", "0.05").out.split())
    assert "matrix test was skipped" in said.finding("not-checked")["message"]
    assert said.json["health"][0]["clock_mhz"] == 1980


@pytest.mark.parametrize(("launch", "faults"), [(0, []), (20, ["verify-failed"])])
def test_a_matrix_unit_that_rounds_is_held_to_its_other_processors(here, launch, faults):
    here.add_amd(0xC1)
    here.write(f"{here.gpus[0]['folder']}/hwmon/hwmon3", freq1_input=1_700_000_000)
    here.gpus[0] |= {"rounds_sums": 1, "wrong_test": "matrix", "wrong_launch": launch}
    said = check(here)
    assert said.faults == faults
    assert "compared with each other" in said.finding("not-checked")["message"]


def test_tensor_cores_that_are_all_wrong_are_a_fault(here):
    here.add_nvidia(rounds_sums=1)
    assert check(here).faults == ["verify-failed"]


def test_a_card_that_has_failed_gets_no_soak(here):
    here.add_nvidia(kernel="paced", wrong_launch=2)
    assert here("check", "--json", "--seconds", 600).faults == ["verify-failed"]


def test_a_stuck_clock_is_not_excused_by_a_power_cap_that_is_far_off(here):
    here.add_nvidia(gflops=6900, mhz=210, clock_reasons=0x4, watts=90)
    assert check(here).faults == ["gpu-throttled"]


def test_an_event_that_is_no_fault_is_still_shown(here):
    here.add_nvidia(xid=45)
    said = check(here)
    assert (said.status, said.codes) == (0, ["gpu-event"])


def test_scenario_118_a_small_card_at_its_power_cap_is_healthy(here):
    here.add_nvidia(gflops=19000, mhz=600, clock_reasons=0x4, watts=699, celsius=71)
    said = check(here)
    assert (said.status, said.codes) == (0, [])
    health = said.json["health"][0]
    assert (health["watts"], health["celsius"], health["power_capped"]) == (699, 71, True)


def test_a_virtual_gpu_with_a_share_of_its_card_is_not_slow(here):
    here.add_nvidia(licensed=1, gflops=16000)
    assert check(here).faults == []


def test_memory_that_cant_be_pinned_under_confidential_computing(here):
    here.add_nvidia()
    here.settings["host_register"] = 801
    assert (check(here).codes, here("bench", "copy", "--size", "1M").status) == ([], 0)


def test_each_direct_link_is_copied_over_and_no_other_pair(four):
    four.add_nvlinks(0, 1, 4)
    four.add_nvlinks(2, 3, 4)
    said = check(four)
    copies = [each for each in said.json["results"] if each["test"] == "peer"]
    pairs = [(0, 1), (1, 0), (2, 3), (3, 2)]
    assert [column(each["gpus"], "pci") for each in copies] == [four.pci(*pair) for pair in pairs]
    assert (said.codes, column(copies, "verified")) == ([], [True] * 4)


@pytest.mark.parametrize("code", ["verify-failed", "slow-link"])
def test_a_bad_link_is_named_by_its_serials(here, code):
    one, other = here.add_nvidias(2).gpus
    here.add_nvlinks(0, 1, 4)
    other |= {"drop": "peer"} if code == "verify-failed" else {"slow_to": one["pci"]}
    said = check(here)
    assert set(said.faults) == ({code} if code == "verify-failed" else {code, "slow-gpu"})
    assert all(gpu["serial"] in said.finding(code)["message"] for gpu in (one, other))


@pytest.mark.parametrize(
    ("trait", "code"),
    [({"gflops": 30000}, "slow-gpu"), ({"slow_to": "0000:1a:00.0"}, "slow-link")],
)
def test_an_audit_of_the_printed_json_reports_each_fault_once(here, tmp_path, trait, code):
    here.add_nvidias(2).gpus[1] |= trait
    here.add_nvlinks(0, 1, 4)
    checked = check(here)
    (tmp_path / "check.json").write_text(checked.out)
    audited = gpuseat("audit", "--json", tmp_path / "check.json")
    assert audited.faults.count(code) == 1
    assert sorted(audited.faults) == sorted(checked.faults)
    assert len(audited.json["bad_nodes"]) == 1


def test_link_speeds_are_compared_with_the_baseline_and_listed(here, tmp_path):
    one, other = here.add_nvidias(2).gpus
    here.add_nvlinks(0, 1, 12)
    here("check", tmp_path / "before", "--seconds", "0.05")
    one["slow_to"], other["slow_to"] = other["pci"], one["pci"]
    here("check", tmp_path / "now", "--seconds", "0.05")
    said = gpuseat("audit", "--json", tmp_path / "now", "--baseline", tmp_path / "before")
    assert said.faults == ["gpu-slowed"] * 2
    rows = csv.DictReader(gpuseat("audit", "--csv", tmp_path / "now").out.splitlines())
    assert column(list(rows), "direct_link_gb_per_s") == ["100.0"] * 2


def test_nvidias_kernels_assemble_for_every_architecture(here, tmp_path):
    targets = re.findall(r"sm_\d+", execute(program("nvcc"), "--list-gpu-code").out)
    here.add_nvidia()
    here.add_nvidia(capability=80, gflops=33000, name="NVIDIA A100")
    here.add_nvidia(capability=75, gflops=33000, name="Tesla T4")
    assert check(here).status == 0
    builds = [("hopper", "sm_90a")]
    for name, oldest in ("fp32", 50), ("fp64", 50), ("memory", 50), ("fp16", 70), ("bf16", 80):
        builds += [(name, target) for target in targets if int(target[3:]) >= oldest]
    for name, target in builds:
        # A kernel whose registers spilled to memory would not load the unit that it tests.
        flags = [f"-arch={target}", "--warn-on-spills", "--warning-as-error"]
        compile_with(program("ptxas"), *flags, here.root / f"{name}.ptx", "-o", tmp_path / "kernel")
    assert len(targets) > 5


# hiprtc declares these names itself.
HIP_DECLARATIONS = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n)))
#define threadIdx (Index{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (Index{__builtin_amdgcn_workgroup_id_x()})
struct Index { unsigned x; };
template <typename T> __device__ T atomicAdd(T* at, T x) { return __atomic_fetch_add(at, x, 0); }
template <typename T> __device__ T atomicMin(T* at, T x) { return __atomic_fetch_min(at, x, 0); }
__device__ inline unsigned __smid() { return __builtin_amdgcn_s_getreg(23); }
__device__ inline int __shfl_xor(int x, int by, int) {
  return __builtin_amdgcn_ds_bpermute((threadIdx.x ^ by) * 4, x);
}
"""


@pytest.mark.parametrize(
    ("target", "version", "matrix", "instruction"),
    [
        ("gfx908", 90008, "fp16", "v_mfma_f32_16x16x16f16"),
        ("gfx90a", 90010, "bf16", "v_mfma_f32_16x16x16bf16"),
        ("gfx942", 90402, "bf16", "v_mfma_f32_16x16x16_bf16"),
        ("gfx1100", 110000, "bf16", "v_wmma_f32_16x16x16_bf16"),
        ("gfx1201", 120001, "bf16", "v_wmma_f32_16x16x16_bf16"),
    ],
)
def test_amds_kernels_compile(here, tmp_path, target, version, matrix, instruction):
    here.add_amd(0xC1, target=version)
    assert check(here).results["matrix"]["format"] == matrix
    (tmp_path / "hip.h").write_text(HIP_DECLARATIONS)
    flags = [f"--offload-arch={target}", "--cuda-device-only", "-O3", "-S", "-x", "hip"]
    flags += ["-nogpuinc", "-nogpulib", "-include", tmp_path / "hip.h", "-o", tmp_path / "s"]
    expected = {
        "fp32": r"fmac?_f32",
        "fp64": r"fmac?_f64",
        "memory": "global_store",
        matrix: instruction,
    }
    for name, pattern in expected.items():
        compile_with(program("clang-19"), *flags, here.root / f"{name}.hip")
        assert re.search(pattern, (tmp_path / "s").read_text())


def test_amds_kernels_compile_with_hips_own_headers(here, tmp_path):
    here.add_amd(0xC1)
    assert check(here).results["matrix"]["verified"]
    flags = ["--offload-arch=gfx90a", "--cuda-device-only", "-O3", "-S", "-x", "hip"]
    flags += ["-include", "hip/hip_runtime.h", "-o", tmp_path / "s"]
    for name in "bf16", "memory":
        compile_with("env", "HIP_PLATFORM=amd", program("hipcc"), *flags, here.root / f"{name}.hip")
