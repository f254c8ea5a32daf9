"""The wheel, in an environment that has only it and what it says it needs, far from the checkout."""

import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

from tests.support.driving import Api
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


def needed(requirements, extras=("",), found=None):
    """The installed distributions that these requirements lead to."""
    found = {} if found is None else found
    for wanted in map(Requirement, requirements or ()):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in extras)
        if applies and (key := (wanted.name, *sorted(wanted.extras))) not in found:
            found[key] = metadata.distribution(wanted.name)
            needed(found[key].requires, ("", *wanted.extras), found)
    return found.values()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=PROJECT_DIR, check=True)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def environment(wheel, tmp_path):
    """The locked dependencies are linked in rather than downloaded. Those for development are left out."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    project = tomllib.loads((PROJECT_DIR / "pyproject.toml").read_text())["project"]
    for distribution in needed(project["dependencies"]):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(distribution.locate_file(name))
    tools = {"PYTHONPATH": sysconfig.get_path("purelib")}
    subprocess.run([home / "bin" / "python", "-m", "installer", "--no-compile-bytecode", wheel], env=tools, check=True)
    return home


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
