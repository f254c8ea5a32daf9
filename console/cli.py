"""The entry point behind both `manage.py` and `outlast`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    if {"pull", "diff", "apply", "test"} & set(sys.argv[1:2]):  # these need no settings, and must make no data folder
        from console.folders import commands

        sys.exit(commands.main(sys.argv[1:]))
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    try:
        # Django would put a bad setting off until its first use, and report it there with a traceback.
        __import__(os.environ["DJANGO_SETTINGS_MODULE"])
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    execute_from_command_line()
