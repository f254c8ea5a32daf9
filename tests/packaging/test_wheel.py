"""The wheel, in an environment that has only it and what it says it needs, far from the checkout."""

import re
import subprocess
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.driving import Api
from tests.support.environments import build_wheel, install_alone
from tests.support.server import PROJECT_DIR, Server
from tests.support.waiting import wait_until

SHIPPED = {
    "console": "console",
    "goals": "goals",
    "orchestrations": "orchestrations",
    "static": "console/_assets/static",
    "templates": "console/_assets/templates",
}


class Installed(Server):
    """Runs `outlast` from an environment, where `Server` runs `manage.py`."""

    def __init__(self, environment, folder):
        super().__init__(folder, {"PYTHONPATH": None, "OUTLAST_SECRET_KEY": None}, ["--demo"])
        self.program, self.folder = environment / "bin" / "outlast", folder

    def _spawn(self, _manage, *arguments):
        with self._log_path.open("a") as log:
            return subprocess.Popen([self.program, *arguments], cwd=self.folder, env=self.env, stdout=log, stderr=log)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(PROJECT_DIR, tmp_path_factory.mktemp("dist"))


@pytest.fixture
def environment(wheel, tmp_path):
    return install_alone(PROJECT_DIR, wheel, tmp_path / "environment")


def test_the_wheel_holds_every_file_of_the_product_and_no_other(wheel):
    expected = {
        f"{inside}/{path.relative_to(PROJECT_DIR / folder)}"
        for folder, inside in SHIPPED.items()
        for path in (PROJECT_DIR / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and path.name != ".DS_Store"
    }

    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_demo_answers_a_case_and_serves_its_pages(environment, tmp_path, new_page, request):
    server = Installed(environment, tmp_path)
    request.addfinalizer(server.close)

    do_the_main_job(server.start(), new_page(server))


def do_the_main_job(server, page):
    """The page's fixture fails the test if a script, sheet or font does not load."""
    token, link = re.search(r"Bearer (\S+)'", server.log())[1], re.search(r"/accounts/link/\S+", server.log())[0]
    api = Api(server.client(base_url=f"{server.url}/api", headers={"Authorization": f"Bearer {token}"}))
    case = api.case("support", "from-the-wheel")
    case.say("Hello")
    case.say("Something odd has happened")
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/cases")
    first, *_ = wait_until(case.replies)

    page.goto(f"/cases/{case.record()['case_id']}")
    expect(page.locator(".conversation")).to_contain_text(first.splitlines()[0])
    assert case.record()["unanswered"] == 2  # passed to a person, with a word to the customer meanwhile
    for path, sign in (
        (f"/goals/{case.record()['goal_id']}", ".graph svg"),
        ("/orchestrations/support", ".x6-node"),
        ("/reports", ".plot"),
    ):
        page.goto(path)
        expect(page.locator(sign).first).to_be_visible()
    page.goto("about:blank")

    assert server.stop() == 0
    assert server.logged_errors() == []
