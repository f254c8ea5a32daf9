"""The entry point behind both `manage.py` and `outlast`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

HELP = """\
Usage: outlast COMMAND. Add --help to a command for its options.

Running      serve, check --deploy, verify
Access       create_token, login_link, changepassword, reset_two_factor, require_sign_in
Definitions  pull, test, diff, apply
Data         backup, restore, export, import, import_articles, release
"""


def main() -> None:
    if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):  # Django's list has its own commands, and not all of ours
        sys.stdout.write(HELP)
        return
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
