import re
import tomllib
from itertools import chain

import pytest
from django.apps import apps
from django.core.management import call_command
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.server import PROJECT_DIR


@pytest.mark.django_db
def test_no_migration_is_missing():
    # Named, because Django passes over an app that has no migrations at all.
    ours = [app.label for app in apps.get_app_configs() if app.name.startswith(("console", "goals", "orchestrations"))]
    call_command("makemigrations", *ours, "--check", "--dry-run")


def test_the_lock_file_is_plain_pins_that_satisfy_every_dependency():
    lines = (PROJECT_DIR / "requirements.lock").read_text().splitlines()
    project = tomllib.loads((PROJECT_DIR / "pyproject.toml").read_text())["project"]

    assert all(re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line) for line in lines)
    pins = dict(line.split()[0].split("==") for line in lines)
    for requirement in map(Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_every_setting_is_in_the_manual():
    source = (PROJECT_DIR / "console/settings.py").read_text() + (PROJECT_DIR / "console/environment.py").read_text()
    manual = (PROJECT_DIR / "docs/settings.md").read_text()

    assert [name for name in re.findall(r'"(OUTLAST_\w+)"', source) if f"`{name}`" not in manual] == []


def test_the_manual_installs_what_was_tested_on_the_pythons_that_the_package_takes():
    project = tomllib.loads((PROJECT_DIR / "pyproject.toml").read_text())["project"]
    pythons = [f"3.{minor}" for minor in range(30) if f"3.{minor}" in SpecifierSet(project["requires-python"])]
    manual = (PROJECT_DIR / "docs/operations.md").read_text()

    for text in (manual, (PROJECT_DIR / "README.md").read_text(), (PROJECT_DIR / "Makefile").read_text()):
        assert f"Python {pythons[0]} to {pythons[-1]}" in text
    assert {"--constraint requirements.lock" in line for line in re.findall(r"bin/pip install.*", manual)} == {True}
