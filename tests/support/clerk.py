"""Runs the management commands that arrive on standard input, one JSON list to a line."""

import json
import os
import sys

import django
from django.core.management import call_command
from django.db import connection

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    django.setup()
    for line in sys.stdin:
        call_command(*json.loads(line))
        sys.stdout.flush()
        connection.close()  # a test may restart the database, count its connections or replace its file
        if connection.vendor == "postgresql":
            connection.close_pool()
