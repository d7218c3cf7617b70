import re

import pytest
from support.manual import PAGES, tokens


def links(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    return [target for part in parts if (target := part.attrs.get("href") or part.attrs.get("src"))]


def anchors(page):
    found = tokens(page)
    headings = (found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    for link in links(PAGES[name]):
        if not link.startswith("https:"):
            file, _, anchor = link.partition("#")
            target = PAGES[name].parent / (file or name)
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{name}" for name in PAGES if name != "README.md"} <= set(links(PAGES["README.md"]))
