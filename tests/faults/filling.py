"""What must hold while there is no room to write, however the room was taken away."""

import json
import random

from tests.faults.callers import is_unavailable
from tests.faults.cluster import surprises_in
from tests.support import definitions as d
from tests.support.driving import Api
from tests.support.waiting import wait_until

MOST_WRITES = 2_000


def fill_and_free(server, take_room, give_room):
    api, unused = Api(server.api()), server.api("viewer")
    timer = api.start(d.one_run(d.step("wait", wait=d.timer(3_000))))
    address = api.case(d.desk(quiet_window_ms=d.DAY)).address
    chance, acknowledged = random.Random(1), []

    def event(number):
        return address | {"event_id": str(number), "text": chance.randbytes(10_000).hex()}

    take_room()
    for number in range(MOST_WRITES):
        if not (answer := api.post("/cases/events", **(body := event(number)))).is_success:
            break
        acknowledged.append(body["text"])
    assert is_unavailable(answer), answer.text
    for size_bytes in (1_000_000, 20_000_000):  # the second goes through a temporary file
        files = {"files": ("large", chance.randbytes(size_bytes))}
        assert is_unavailable(api.client.post("/cases/events", data={"event": json.dumps(event("file"))}, files=files))
    read = unused.get(timer.path)

    give_room()
    assert wait_until(lambda: api.post("/cases/events", **body).is_success)
    timer.await_status("completed")
    (case,) = api.get("/cases")["cases"]
    messages = api.get(f"/cases/{case['case_id']}/messages", limit=1000)["messages"]
    assert [message["text"] for message in messages] == [*acknowledged, body["text"]]
    assert server.manage("verify") == "All 2 goals agree with their logs."
    assert surprises_in(server.log()) == []
    return read
