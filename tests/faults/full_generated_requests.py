"""Run by `make faults`."""

import os

from tests.faults.generated import hold_no_500


def test_generated_requests_get_no_500(make_server):
    server = make_server("postgres", options=["--web-only"]).start()
    hold_no_500(server, examples=10, seed=int(os.environ.get("SEED", "1")))
