import pytest

from tests.support.definitions import one_run


@pytest.fixture
def perform(api, run_effects):
    def start_and_run(*steps, metadata=None, **graph):
        goal = api.start(one_run(*steps, **graph), metadata=metadata)
        run_effects()
        return goal

    return start_and_run
