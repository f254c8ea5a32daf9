import gc
import os

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.support.browser",
    "tests.support.outside",  # before the modules that import it
    "tests.support.delivering",
    "tests.support.driving",
    "tests.support.installations",
    "tests.support.databases",
    "tests.support.people",
    "tests.support.smtp",
]

# The same examples in every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=["too_slow"]
)
settings.load_profile("repeatable")

# Imports make millions of objects that never die, and by default the collector walks them again and again.
gc.set_threshold(50_000)

# CPython keeps frames in blocks of 16 KB, and maps and unmaps one whenever a call crosses an edge: many times in
# a test that renders pages. A frame that asks for half a megabyte gets a whole one, and the test runs in the rest.
_run_phase = pytest.CallInfo.from_call.__func__
_run_phase.__code__ = _run_phase.__code__.replace(co_stacksize=1 << 16)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Puts the slow files first, so that the quick ones fill the end of a parallel run."""
    with_browser = {item.path for item in items if "browser" in item.fixturenames}
    with_server = {item.path for item in items if any("server" in name for name in item.fixturenames)}
    seeded = {item.path for item in items if hasattr(item.module, "SEEDS")}
    with_database = {item.path for item in items if "db" in item.fixturenames}
    slowest_first = (with_browser, with_server - with_database, with_server, seeded, with_database)
    items.sort(key=lambda item: (*(item.path not in paths for paths in slowest_first), item.path))
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under CI=true a skip is a failure, so that no test goes unrun unnoticed."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
