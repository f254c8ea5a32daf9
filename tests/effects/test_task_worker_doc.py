import os
import re
import subprocess
import sys

from tests.effects.helpers import output
from tests.support.definitions import one_run, task
from tests.support.driving import Api
from tests.support.server import PROJECT_DIR
from tests.support.waiting import wait_until


def test_the_worker_in_the_manual_does_tasks_and_reports_failures(server, workspace):
    source = re.search(r"```python\n(.*?)```", (PROJECT_DIR / "docs/task-workers.md").read_text(), re.DOTALL)[1]
    assert len(source.splitlines()) <= 20
    api = Api(server.api(workspace=workspace))
    flow = api.publish(one_run(task("call", "words", retry_policy={"max_attempts": 1})))
    bad, good = api.start(flow), api.start(flow, metadata={"text": "one two three"})

    env = os.environ | {"OUTLAST_URL": server.url, "OUTLAST_TOKEN": server.token("service", workspace), "no_proxy": "*"}
    with subprocess.Popen([sys.executable, "-c", source], env=env) as worker:
        try:
            good.await_status("completed")
            recovery = wait_until(lambda: bad.projection()["recovery"])
        finally:
            worker.kill()

    assert (output(good), recovery["failed_steps"][0]["error"]) == ({"words": 3}, "KeyError('text')")
