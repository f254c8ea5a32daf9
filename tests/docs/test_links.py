import re

import pytest

from console import cli
from tests.support.server import PROJECT_DIR

README, PAGES = PROJECT_DIR / "README.md", sorted(PROJECT_DIR.glob("docs/*.md"))


def links(page):
    """Each as a file and the heading in it, if one is named. What stands in code is no link."""
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in found]


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [README, PROJECT_DIR / "CHANGELOG.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    assert [(file, at) for file, at in links(page) if not file.exists() or (at and at not in headings(file))] == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == set()


def test_every_picture_is_shown():
    shown = {file for page in [README, *PAGES] for file, _ in links(page)}

    assert set(PROJECT_DIR.glob("docs/images/*")) - shown == set()


def test_the_program_s_help_names_the_commands_of_the_manual():
    rows = re.findall(r"^\| (`.*?) \|", (PROJECT_DIR / "docs/commands.md").read_text(), re.MULTILINE)
    in_manual = {name for row in rows for name in re.findall(r"`([a-z_]+)", row)}
    assert set(re.findall(r"(?:  |, )([a-z_]+)", cli.HELP)) == in_manual
