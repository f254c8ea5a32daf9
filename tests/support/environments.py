"""Wheels, and Python environments that have only a wheel and what it says it needs."""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def build_wheel(project_dir, folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=project_dir, check=True)
    (built,) = folder.glob("*.whl")
    return built


def install_alone(project_dir, wheel, home):
    """The locked dependencies are linked in rather than downloaded. Those for development are left out."""
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    project = tomllib.loads((project_dir / "pyproject.toml").read_text())["project"]
    for distribution in _needed(project["dependencies"]):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(distribution.locate_file(name))
    tools = {"PYTHONPATH": sysconfig.get_path("purelib")}
    subprocess.run([home / "bin" / "python", "-m", "installer", "--no-compile-bytecode", wheel], env=tools, check=True)
    return home


def _needed(requirements, extras=("",), found=None):
    """The installed distributions that these requirements lead to."""
    found = {} if found is None else found
    for wanted in map(Requirement, requirements or ()):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in extras)
        if applies and (key := (wanted.name, *sorted(wanted.extras))) not in found:
            found[key] = metadata.distribution(wanted.name)
            _needed(found[key].requires, ("", *wanted.extras), found)
    return found.values()
