from tests.faults.generated import hold_no_500


def test_a_few_generated_requests_to_every_route_get_no_500(make_server):
    hold_no_500(make_server("postgres", options=["--web-only"]).start(), examples=5, seed=1)
