import re
import runpy

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_CODE = [page for page in PAGES[1:] if "```python" in page.read_text("utf-8")]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links_of(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.no_shortcuts
@pytest.mark.parametrize("page", [PAGES[0], *(pytest.param(p, marks=pytest.mark.slow) for p in WITH_CODE)], ids=name_of)
def test_python_examples_run(page, real_backbone, captioner, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert names["result"].count == len(names["result"].boxes) > 0


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links_of(PAGES[0])}


def test_the_pages_that_the_code_names_exist():
    folders = ("tfcount", "configs", "export", "benchmarks", "tools", "examples")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    named = [(file, page) for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))]
    assert [(name_of(file), page) for file, page in named if not (ROOT / page).exists()] == []


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "tools/make_reference.py"))["pages"]()
    for path, content in pages.items():
        assert path.read_text("utf-8") == content, f"{path.name} is stale. Run `python tools/make_reference.py`."
