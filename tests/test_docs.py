"""The manual names everything that a user can set, and its links lead somewhere."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from lxml import html
from markdown_it import MarkdownIt

from rewards.component import COMPONENTS
from rewards.spec import RewardSpec
from webapp.env import Environment
from workers.catalogue import reference
from workers.run_file import RunFile, RunInputs
from workers.spec import SLOTS, RunSpec

DOCS = Path(__file__).parents[1] / "docs"


def names_in(registry):
    return {name for kind, method in registry.classes.items() for name in (kind, *method.model_fields)} - {"kind"}


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ("settings.md", {*RunSpec.model_fields, *RunInputs.model_fields}),
        ("rewards.md", {*RewardSpec.model_fields} - {"terms"}),
        ("reference.md", names_in(COMPONENTS).union(*map(names_in, SLOTS.values()))),
        (
            "deployment.md",
            {field.validation_alias or f"GRADELOOP_{name.upper()}" for name, field in Environment.model_fields.items()},
        ),
    ],
)
def test_a_page_names_every_setting(pages, names):
    text = "".join((DOCS / page).read_text() for page in pages.split())
    assert names - set(re.findall(r"`(\w+)", text)) == set()


def test_the_generated_pages_are_up_to_date():
    stale = [name for name, text in reference.pages().items() if (DOCS / name).read_text() != text]
    assert not stale, "Run `make docs`."


def test_the_example_run_file_is_valid():
    example = re.search(r"```toml\n(.*?)```", (DOCS / "settings.md").read_text(), re.DOTALL)[1]
    assert RunFile.from_toml(example.encode()).spec.loss.clip_high == 0.28


@cache
def rendered(page):
    return html.fromstring(MarkdownIt().enable("table").render(page.read_text()))


@cache
def anchors_in(page):
    """As GitHub makes them: a heading in lower case without punctuation, and numbered if it is a repeat."""
    headings = (each.text_content().lower() for each in rendered(page).iter("h1", "h2", "h3", "h4", "h5", "h6"))
    slugs = Counter(re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings)
    repeats = (f"{slug}-{number}" for slug, count in slugs.items() for number in range(1, count))
    return {*slugs, *repeats, *rendered(page).xpath("//@id")}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))):
        for link in rendered(page).xpath("//a/@href | //img/@src"):
            parts = urlsplit(link)
            if parts.scheme:
                continue
            target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            if not target.exists() or (parts.fragment and unquote(parts.fragment) not in anchors_in(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_links_to_every_page():
    links = set(rendered(DOCS.parent / "README.md").xpath("//a/@href"))
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} - links == set()
