"""The how-tos are run as they are printed."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.server import PROJECT_DIR


def blocks(page, language):
    text = (PROJECT_DIR / "docs" / page).read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


@pytest.fixture
def run(server, workspace):
    def run(*command):
        env = os.environ | {"API": f"{server.url}/api", "TOKEN": server.token(workspace=workspace)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_from_curl_to_an_answered_case(run):
    printed = run("bash", "-ec", blocks("first-case.md", "sh"))

    assert "Thank you for your 3 messages" in printed
    assert '"status":"closed"' in printed.splitlines()[-1]


def test_tandems_client_drives_the_first_goal(run):
    assert run(sys.executable, "-c", blocks("first-goal.md", "python")) == "completed after 5 hops\n"


@pytest.mark.parametrize(
    "page", [PROJECT_DIR / "README.md", *sorted(PROJECT_DIR.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
