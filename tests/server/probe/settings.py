from console.settings import *  # noqa: F403
from console.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.server.probe.apps.ProbeConfig"]
ROOT_URLCONF = "tests.server.probe.urls"
