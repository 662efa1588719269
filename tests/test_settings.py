"""These tests cover settings from flags, GPUSEAT_* variables and the configuration file."""

import re

import pytest
from support.node import rank_of, slurm_task
from support.program import BUILD, GPUSEAT, PROBE, SOURCE, column, execute, gpuseat


def plan(*flags, env=None):
    return gpuseat("plan", "-n", 4, "--json", "--machine", "example:eight-gpu", *flags, env=env)


def sources(result):
    return {each["name"]: (each["value"], each["source"]) for each in result.json["settings"]}


@pytest.fixture
def site(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "site.conf").write_bytes(text.encode(encoding))
        return {"GPUSEAT_CONFIG": str(tmp_path / "site.conf")}

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(site, tmp_path):
    env = site("policy = round-robin\ncores = all\nnic = yes\nexpose = first")
    planned = plan("--nic=no", env=env | {"GPUSEAT_EXPOSE": "own", "GPUSEAT_NIC": "1"})
    assert sources(planned) == {
        "policy": ("round-robin", f"{tmp_path}/site.conf:1"),
        "cores": ("all", f"{tmp_path}/site.conf:2"),
        "expose": ("own", "GPUSEAT_EXPOSE"),
        "nic": ("no", "flag"),
    }
    env = planned.json["seats"][1]["env"]
    assert (env["CUDA_VISIBLE_DEVICES"], "UCX_NET_DEVICES" in env) == ("1", False)


def test_every_flag_of_run_has_a_variable_and_a_row_in_the_manual(four):
    flags = set(re.findall(r"^  (--[a-z-]+)", gpuseat("run", "--help").out, re.MULTILINE))
    assert {"--ask", "--deadline", "--no-share", "--rebind"} < flags
    manual = (SOURCE / "docs/settings.md").read_text()
    for flag in flags:
        assert f"`{flag}" in manual
        variable = "GPUSEAT_" + flag[2:].upper().replace("-", "_")
        said = four("run", "-v", "true", env={variable: "/proc/?"}).err
        assert variable in said or "/proc/?" in said, flag


def test_run_and_plan_say_where_a_setting_came_from(four):
    four.write("etc", **{"gpuseat.conf": "\ngpus-per-rank = 1"})
    words = "policy=block (GPUSEAT_POLICY), gpus-per-rank=1 (/etc/gpuseat.conf:2)"
    env = {"GPUSEAT_POLICY": "block"}
    assert words in four("run", "-v", "true", env=env).err
    assert words in four("plan", "-n", 2, env=env).out
    assert four("run", "true", env=env).err == ""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(site, line_end):
    lines = ["# caf\u00e9", "", "\tGPUS_PER_RANK=1 # one", "; old", ' GPUSEAT_CPUS = "0-31"  ', ""]
    said = sources(plan(env=site(line_end.join(lines), "utf-8-sig")))
    assert {name: value for name, (value, _) in said.items()} == {
        "gpus-per-rank": "1",
        "cpus": "0-31",
    }


@pytest.mark.parametrize(
    ("patterns", "host", "matches"),
    [
        ("gpu[01-16]", "gpu07", True),
        ("gpu[01-16]", "gpu17", False),
        ("gpu[1-4]*", "gpu15", False),
        ("login*, GPU[1,5-9]", "gpu7.example.org", True),
        ("*.example.org", "gpu7.example.org", True),
        ("x?[0-9]n1", "xa3n1", True),
        ("gpu", "gpu1", False),
    ],
)
def test_a_section_holds_for_the_hosts_that_it_names(site, patterns, host, matches):
    if execute("unshare", "--uts", "true").status != 0:
        pytest.skip("needs root and namespaces")
    env = site(f"cores = near\n[host {patterns}]\ncores = all\n[host nowhere]\ncores = auto")
    script = 'hostname "$1"; exec "$0" plan -n 1 --json --machine example:tiled'
    planned = execute("unshare", "--uts", "sh", "-ec", script, GPUSEAT, host, env=env)
    assert sources(planned)["cores"][0] == ("all" if matches else "near")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("policy block", "has no '='"),
        ("polcy = block", "no setting called 'polcy'"),
        ("policy = best", "policy can't be 'best'"),
        ("gpus-per-rank = 0", "can't be '0'"),
        ("launcher = lsf", "no launcher called"),
        ("[gpu*]", "not a heading"),
        ("[host gpu[9-1]]", "not a heading"),
        ("[host * !login1]", "not a heading"),
        ("[host gpu{01..16}]", "not a heading"),
        ("record = $SCRATCH/seats", "no shell reads this file"),
        ("record = ~/seats", "no shell reads this file"),
        ("nic = \x1b[2J", "\\x1b[2J"),
    ],
)
def test_a_bad_line_stops_a_plan_and_no_job(four, site, tmp_path, line, words):
    env = site(f"gpus-per-rank = 1\n[host nowhere]\n{line}\n")
    refused = plan(env=env)
    assert refused.status == 2
    assert f"{tmp_path}/site.conf:3: " in refused.finding("bad-config")["message"]
    assert words in refused.finding("bad-config")["message"]
    runs = [four("run", *rank_of(rank, 2), PROBE, env=env) for rank in range(2)]
    assert [run.json["gpus"] for run in runs] == [four.pci(0), four.pci(1)]
    assert ["[bad-config]" in run.err for run in runs] == [True, False]
    assert "bad-config" in four("doctor", "--json", env=env).codes


def test_a_file_that_cant_be_used_is_named(site):
    assert "No such file" in plan(env={"GPUSEAT_CONFIG": "/no/file"}).err
    assert "Is a directory" in plan(env={"GPUSEAT_CONFIG": "/"}).err
    assert "not UTF-8" in plan(env=site("policy = block", "utf-16")).err


def test_the_library_takes_the_defaults_but_binds_only_on_request(crossed):
    env = crossed.env | slurm_task(0, 1) | {"GPUSEAT_GPUS_PER_RANK": "1", "GPUSEAT_BIND": "cpu"}
    seat = execute(BUILD / "bin/seat", env=env).json
    assert (seat["gpus"], seat["bound"] > 1) == (crossed.pci(0), True)


def test_ranks_within_a_seat_dont_inherit_the_outer_ranks_numbers(four):
    env = {"GPUSEAT_LOCAL_RANK": "1", "GPUSEAT_LOCAL_SIZE": "2", "GPUSEAT_GPUS_PER_RANK": "2"}
    inner = ["env", "LOCAL_RANK=1", "LOCAL_WORLD_SIZE=2", GPUSEAT, "run", PROBE]
    done = four("run", *inner, env=env)
    assert (done.json["planned"], done.err) == (four.pci(3)[0], "")


def test_a_default_does_not_keep_doctor_or_a_requirement_from_asking(four):
    env = {"GPUSEAT_ASK": "never"}
    assert four("doctor", "--json", env=env).json["runtimes"]["cuda"]["source"] == "asked"
    assert four("count", "--require", 4, "--json", env=env).json["source"] == "asked"
    assert plan(env={"GPUSEAT_ASK": "always"}).status == 0


def test_a_flag_is_never_abbreviated():
    assert "has no flag '--pol'" in plan("--pol", "block").err
    assert "--policy needs a value" in plan("--policy").err
    assert column(plan("-n2", "--policy=block").json["seats"], "local_rank") == [0, 1]


def test_the_list_of_findings_is_the_catalogues():
    assert (SOURCE / "docs/findings.md").read_text() == gpuseat("--findings").out


@pytest.mark.parametrize("heading", ["Host login*", "NodeName=big[01-04]", "host = big*"])
def test_a_section_in_another_files_style_holds_for_no_host(four, site, heading):
    done = four("run", "true", env=site(f"{heading}\ngpus-per-rank = 8\n"))
    assert (done.status, "not a heading" in done.err) == (0, True)


def test_an_empty_variable_takes_back_the_sites_value(site):
    env = site("gpus-per-rank = 1 ; one each")
    assert len(plan(env=env).json["seats"][0]["gpus"]) == 1
    assert len(plan(env=env | {"GPUSEAT_GPUS_PER_RANK": ""}).json["seats"][0]["gpus"]) == 2


def test_a_refusal_names_the_line_that_caused_it(four, site):
    assert "site.conf:1" in four("run", "true", env=site("cpus = 999")).err
    assert "site.conf:1" in four("plan", "-n", 1, env=site("machine = /nowhere.xml")).err


def test_the_sites_machine_is_for_planning_and_hides_no_truth_about_this_node(here, site):
    login = site("machine = example:eight-gpu")
    assert len(here("plan", "-n", 1, "--json", env=login).json["seats"][0]["gpus"]) == 8
    assert len(here("topo", "--json", env=login).gpus) == 8
    assert (here("count", env=login).out, here("doctor", env=login).status) == ("0\n", 1)
    assert here("run", "--allow-no-gpu", "true", env=login).status == 0
