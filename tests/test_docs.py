"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

import netsieve as ns
from netsieve.__main__ import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order_with_only_the_warnings_they_announce(
    page, tmp_path, monkeypatch, recwarn
):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), names)
    warned = [str(w.message) for w in recwarn if issubclass(w.category, UserWarning)]
    announced = re.findall(r"# warns: (.*)", "".join(examples(page)))
    assert len(warned) == len(announced), warned
    assert all(words in text for words, text in zip(announced, warned, strict=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ns.__all__ if f"`{name}" not in page] == []
    assert {name for name in dir(ns) if not name.startswith("_")} <= {*ns.__all__, "nn"}


def test_the_members_that_the_api_page_lists_exist():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", page.partition("## Results")[2], re.MULTILINE)
    classes = {name: text for name, text in rows if isinstance(getattr(ns, name, None), type)}
    assert "ShrinkResult" in classes
    for name, text in classes.items():
        kind = getattr(ns, name)
        known = {*dir(kind), *getattr(kind, "__annotations__", ())}
        assert set(re.findall(r"`([a-z_]\w*)[`(]", text)) <= known, name


def test_the_flags_that_the_manual_shows_exist(capsys):
    main(["--help"])
    commands = re.findall(r"^  (\w+)", capsys.readouterr().out.partition("Commands:")[2], re.M)
    for arguments in [[], *([name] for name in commands)]:
        main([*arguments, "--help"])
    known = {*re.findall(r"--[a-z][a-z\d-]*", capsys.readouterr().out), "--gc-sections"}  # gcc's
    for page in PAGES:
        # Flags in a line that runs the command, or at the start of a piece of code.
        if page.name == "papers.md":  # whose flags are those of its script
            continue
        shown = re.findall(r"\bnetsieve [a-z]+ [^`\n]*|`--[^`]*`", page.read_text("utf-8"))
        assert set(re.findall(r"--[a-z][a-z\d-]*", " ".join(shown))) <= known, page.name
