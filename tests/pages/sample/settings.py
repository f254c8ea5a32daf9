from pathlib import Path

from console.settings import *  # noqa: F403
from console.settings import TEMPLATES

ROOT_URLCONF = "tests.pages.sample.urls"
TEMPLATES[0]["DIRS"].append(Path(__file__).parent)
