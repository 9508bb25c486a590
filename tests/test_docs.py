"""The manual keeps in step with the code, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from fewfit.active import STRATEGIES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def read(page):
    return page.read_text("utf-8")


def words(text):
    """The names and sentences, less the punctuation and wrapping that change with Typer."""
    return re.findall(r"-*\w+", re.sub(r"<.*?>", "", text))


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", read(page))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    reference = runpy.run_path(str(DOCS / "write_reference.py"))["reference"]()
    written = read(DOCS / "reference.md")
    assert words(written) == words(reference), "run: python docs/write_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), (file.name, anchor)


def test_every_page_and_image_is_linked():
    linked = {file for page in PAGES for file, _ in links(page)}
    assert {each.resolve() for each in (*DOCS.glob("*.md"), *DOCS.glob("images/*"))} <= linked


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_is_described(strategy):
    assert f"| `{strategy}` |" in read(DOCS / "labels.md")
    assert strategy in words(re.search(r"`--strategy NAME`: .*", read(DOCS / "reference.md"))[0])
