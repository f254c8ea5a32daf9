"""Cases of a test that `make faults` runs, and `make test` leaves out."""

import pytest


def long(*values, **options):
    return pytest.param(*values, marks=pytest.mark.long, **options)


def first(count, values):
    """Marks all but the first few values as long."""
    return [value if at < count else long(value) for at, value in enumerate(values)]
