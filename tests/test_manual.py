"""These tests run the examples of the manual, and check its links.

An example is a fenced `console` block in any Markdown file:

    <!-- setting: four-gpus -->
    ```console
    $ gpuseat count
    4
    ```

- A line that starts with `$ ` is a command, and a final backslash continues it. The lines up to the
  next command are its standard output and standard error. Blank lines at their ends are ignored.
- A line `...` stands for any number of lines. Within a line, `...` stands for any text, such as a
  time, a host's name or a process id. All other text must match, except for the number of spaces
  between two words, because the width of a table's column can depend on a process id.
- The commands of a block run in one bash, so `export` and `echo $?` work. Pipe the output of
  several ranks through `sort`, because their order varies.
- The comment on the line before the block names its setting, one of those in support/manual.py.
  Without a comment, the block runs in an empty folder on a simulated node that has no GPU.
- A block with the comment `<!-- real GPU: MODEL -->` holds output that a real GPU gave. Its test is
  shown as skipped.

When an example fails, the test prints the real output in a form that can be pasted into the page.
"""

import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.manual import SETTINGS, Stage
from support.program import GPUSEAT, SOURCE, execute, need

FENCE = re.compile(
    r"(?:^ *<!-- *(?P<comment>[^\n]*?) *-->\n)?^ *```(?P<kind>\w*)[^\n]*\n(?P<body>.*?)^ *```$",
    re.M | re.S,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.M)
END_OF_OUTPUT = "\x1e"


def source_files():
    """Yields the repository's files, without build output, caches and the tests' data."""
    for folder, subfolders, names in os.walk(SOURCE):
        subfolders[:] = [
            name
            for name in subfolders
            if Path(folder, name) not in (SOURCE / "build", SOURCE / "dist", SOURCE / "tests/data")
            and (name in (".ci", ".github") or not name.startswith((".", "__")))
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name) for name in names)


PAGES = sorted(file for file in source_files() if file.suffix == ".md")


def name_of(file):
    return str(file.relative_to(SOURCE))


@dataclass
class Block:
    place: str
    kind: str
    comment: str
    body: str


def blocks_of(page):
    text = page.read_text()
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start("body"))
        body = textwrap.dedent(found["body"])
        yield Block(f"{name_of(page)}:{line}", found["kind"], found["comment"] or "", body)


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
EXAMPLES = [block for block in BLOCKS if block.kind == "console"]


def tidy(output):
    """Returns the lines of `output`, with single spaces, and no blank line at either end."""
    lines = (re.sub(r"(?<=\S) +", " ", line.rstrip()) for line in output.splitlines())
    return "\n".join(lines).strip("\n").splitlines()


def matches(shown, printed):
    """Returns whether the output that a page shows stands for the output that was printed."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, around_dots(line))) + "\n"
        for line in tidy(shown)
    )
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in tidy(printed))))


def around_dots(line):
    """Splits a line at each `...`. A longer run of dots is output, as in the bars of `who`."""
    return re.split(r" *(?<!\.)\.\.\.(?!\.)", line)


def check_example(block, folder):
    before, *parts = COMMAND.split(block.body)
    assert parts and not before, "A console block must start with a command."
    commands, shown = parts[::2], parts[1::2]
    need(not block.comment.startswith("real GPU: "), "a real GPU to repeat an example")
    name = block.comment.removeprefix("setting: ") or "no-gpu"
    assert name in SETTINGS, f"The settings are {', '.join(SETTINGS)}."

    # Each command's status is printed after its output, and is then restored for `echo $?`.
    mark = f"ended=$?; printf '{END_OF_OUTPUT}%d{END_OF_OUTPUT}' $ended; (exit $ended)"
    script = "exec 2>&1\n" + "".join(f"{command}\n{mark}\n" for command in commands)
    with SETTINGS[name](Stage(folder)) as shell:
        *parts, rest = shell(script).out.split(END_OF_OUTPUT)
    printed, statuses = parts[::2], parts[1::2]
    assert len(printed) == len(commands), f"The shell ended early: {rest}"

    real = "".join(f"$ {command}\n{out}" for command, out in zip(commands, printed, strict=True))
    for command, expected, output, status in zip(commands, shown, printed, statuses, strict=True):
        assert matches(expected, output), f"`{command}` differs. The real output is:\n{real}"
        hidden = tidy(expected) == ["..."] and status != "0"
        assert not hidden, f"`{command}` failed, and the page shows none of its output:\n{real}"


@pytest.mark.parametrize("block", EXAMPLES, ids=lambda block: block.place)
def test_an_example_prints_what_the_manual_shows(block, tmp_path):
    check_example(block, tmp_path)


def test_no_example_escapes_the_test():
    others = [block for block in BLOCKS if block.kind != "console"]
    assert [block.place for block in others if COMMAND.search(block.body)] == []
    assert len(EXAMPLES) == sum(page.read_text().count("```console") for page in PAGES)


@pytest.mark.parametrize(
    ("comment", "body"),
    [
        ("setting: four-gpus", "$ gpuseat count\n3\n"),
        ("setting: no-such-setting", "$ true\n"),
        ("", "one\n$ echo one\n"),
        ("", "$ echo one; echo two >&2\none\n"),
        ("", "$ echo one\none\ntwo\n"),
        ("", "$ seq 3\n3\n...\n1\n"),
        ("", "$ seq 3\n1...3\n"),
        ("", "$ echo '[##]'\n[....]\n"),
        ("", "$ false\n$ echo $?\n0\n"),
        ("", "$ gpuseat no-such-command\n...\n"),
        ("", "$ exit\n$ echo one\none\n"),
    ],
)
def test_a_wrong_example_fails(comment, body, tmp_path):
    with pytest.raises(AssertionError):
        check_example(Block("", "console", comment, body), tmp_path)


def test_make_demo_shows_the_problem_and_its_cure():
    done = execute("make", "--old-file=all", "demo", f"DEMO_GPUSEAT={GPUSEAT}", cwd=SOURCE)
    assert (done.status, done.err) == (0, "")
    assert re.findall(r"uses GPU (\d+)", done.out) == list("00000000" + "01234567")


def prose_of(page):
    return FENCE.sub("", page.read_text())


def anchors_of(page):
    """Returns the anchors that GitHub gives to the headings of `page`."""
    anchors, seen = set(), []
    for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        anchors.add(f"{anchor}-{seen.count(anchor)}" if anchor in seen else anchor)
        seen.append(anchor)
    return anchors


def links_of(page):
    """Yields the file and the anchor of each relative link and image in `page`."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for target in re.findall(r'(?:\]\(|^\[[^]]+\]: +|\b(?:src|href)=")([^\s)"]+)', prose, re.M):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def exists(file, anchor):
    return file.exists() and (not anchor or file.suffix != ".md" or anchor in anchors_of(file))


def broken_links(page):
    return [f"{file.name}#{anchor}" for file, anchor in links_of(page) if not exists(file, anchor)]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_wrong_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The site's `file`\n```sh\n# comment\n```\n"
        "[a](#the-sites-file) [b](page.md#comment) ![c](gone.png) [d](https://example.org)\n"
    )
    assert broken_links(page) == ["page.md#comment", "gone.png#"]


def test_the_readme_leads_to_every_page():
    reached = [SOURCE / "README.md"]
    for page in reached:
        reached += {file for file, _ in links_of(page) if file in PAGES} - set(reached)
    assert [name_of(page) for page in SOURCE.glob("docs/*.md") if page not in reached] == []


def test_every_page_that_the_source_names_exists():
    missing = [
        f"{name_of(file)} names {path}"
        for file in source_files()
        if file.suffix != ".md" and file.is_file()
        for path, anchor in re.findall(
            r"(?<![\w/])(docs/[\w-]+\.md)(?:#([\w-]+))?", file.read_text(errors="replace")
        )
        if not exists(SOURCE / path, anchor)
    ]
    assert missing == []
