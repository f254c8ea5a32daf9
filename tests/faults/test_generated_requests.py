from tests.faults.generated import hold_no_500


def test_a_sample_of_generated_requests_gets_no_500(make_server):
    hold_no_500(make_server("postgres", options=["--web-only"]).start(), examples=5, seed=1, share=4)
