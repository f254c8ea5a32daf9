import io

import pytest
from django.core.management import call_command


@pytest.fixture
def outlast(db):
    """Runs a command in this process, and returns all that it printed."""

    def run(*arguments):
        printed = io.StringIO()
        call_command(*map(str, arguments), stdout=printed, stderr=printed)
        return printed.getvalue()

    return run
