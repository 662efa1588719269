"""These tests cover gpuseat's human-readable output."""

import pytest
from support.program import gpuseat
from support.terminal import on_terminal

MACHINE = ["--machine", "example:eight-gpu"]


@pytest.mark.parametrize(
    "words", [["list"], ["plan", "-n", 1], ["plan", "-n", 40], ["doctor"], ["run", "--help"]]
)
@pytest.mark.parametrize("columns", [80, 120])
def test_output_fits_the_terminal(words, columns):
    text = on_terminal(*words, *MACHINE, columns=columns, env={"NO_COLOR": "1"})
    assert 20 < max(map(len, text.splitlines())) <= columns
    assert "\x1b[1m" not in text


def test_a_narrow_table_loses_no_value():
    text = on_terminal("list", *MACHINE, columns=60)
    for gpu in gpuseat("list", "--json", *MACHINE).json["gpus"]:
        assert gpu["uuid"] in text
        assert gpu["serial"] in text


def test_colour_is_for_terminals_only():
    assert "\x1b[" in on_terminal("doctor", *MACHINE)
    assert "\x1b" not in gpuseat("doctor", *MACHINE).out


def test_the_picture_shows_who_sits_where():
    picture = gpuseat(
        "plan", "-n", 2, "--cpus", "0-15", *MACHINE, env={"CUDA_VISIBLE_DEVICES": "0,1"}
    ).out
    assert "| cores  0000000011111111................ |" in picture
    assert "| GPU 1    0000:30:00.0  rank 1 " in picture
    assert "| GPU 4    0000:78:00.0  hidden " in picture


def test_foreign_text_cant_steer_the_terminal(node):
    node.add_nvidia(name="Caf\u00e9 \x1b[2J\u009b card")
    for command in ["list", "doctor"]:
        said = node(command, env={"CUDA_VISIBLE_DEVICES": "0,\x1b]0;title\x07"})
        assert not set(said.out + said.err) & set("\x1b\x07\u009b")
    assert "Caf\u00e9 \\x1b[2J" in node("list").out
