"""These tests open the page of `gpuseat audit --html` in a real browser."""

import html

import pytest
from support.browser import drawn
from support.program import gpuseat
from support.records import make_gpu, make_record, write_records

MARKUP = "</script><img src=x onerror=\"document.title='broken'\"><!--"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Builds the audit page of three healthy nodes and one node whose ranks all use GPU 0."""
    folder = tmp_path_factory.mktemp("page")
    records = [make_record(rank, 32, speed=50) for rank in range(24)]
    records += [
        {
            **make_record(rank, 32, gpu=0),
            "host": MARKUP,
            "env": {"NCCL_DEBUG": MARKUP + "AUDIT_DATA"},
        }
        for rank in range(24, 32)
    ]
    assert (
        gpuseat(
            "audit", write_records(folder / "records", records), "--html", folder / "page.html"
        ).status
        == 1
    )
    return folder / "page.html"


def test_each_kind_of_node_is_drawn_and_markup_stays_text(page):
    dom = drawn(page)
    assert "<title>gpuseat audit</title>" in dom
    assert "<img" not in dom
    assert f"<h3>{html.escape(MARKUP, quote=False)}<span" in dom
    assert f"NCCL_DEBUG={html.escape(MARKUP, quote=False)}AUDIT_DATA" in dom
    assert (
        dom.count('<section class="node">'),
        dom.count('class="gpu error'),
        dom.count("<canvas"),
    ) == (2, 1, 1)
    assert "node[00000-00002] (3 nodes alike)" in dom


@pytest.mark.parametrize("query", ["NODE00002", make_gpu(2, 5)["serial"]])
def test_search_finds_a_folded_node(page, query):
    dom = drawn(page, f"#find={query}")
    assert "1 of 4 nodes match" in dom
    assert "<h3>node00002</h3>" in dom
    assert "rank 21" in dom


def test_the_page_loads_nothing_else(page):
    assert "://" not in page.read_text()
