from support.program import gpuseat
from support.smi import comparison_of


def test_the_hardware_report_makes_every_comparison_and_agrees(cards, capsys):
    said = gpuseat("doctor", "--run", "--report", timeout=600)
    with capsys.disabled():
        print("\n" + said.out)
    tables = comparison_of(said.out)
    peers = ["Peers"] * (len(cards) > 1)
    assert list(tables) == ["Order", "Indices", "Links", "Affinity", *peers, "Masks", "Seats"]
    assert all(tables.values())
    assert " agree, 0 differ, 0 not compared.\n" in said.out
    assert said.status == 0
