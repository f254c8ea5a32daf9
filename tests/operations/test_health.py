import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from console.health import metrics, status
from console.health.heartbeat import LAST_SWEEP, Heartbeat
from console.health.models import Process, Total
from orchestrations import clock
from tests.support.browser import assert_accessible
from tests.support.definitions import HOUR, MINUTE, desk, one_run, task
from tests.support.driving import Api
from tests.support.server import Server
from tests.support.waiting import wait_until

TOKEN = "the-token-for-prometheus"
BANNER = "Deadlines are not firing"


def scraped(client):
    response = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}", "Host": "web-2.example:8000"})
    assert response.status_code == 200
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    return {" ".join([it.name.removeprefix("outlast_"), *it.labels.values()]): it.value for it in samples}


def test_metrics_are_off_without_a_token_and_open_to_no_other(api, client, console_as, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404

    settings.METRICS_TOKEN = TOKEN
    for wrong in ("", "Bearer", f"Basic {TOKEN}", f"Bearer {TOKEN}é", api.client.headers["Authorization"]):
        assert client.get("/metrics", headers={"Authorization": wrong}).status_code == 401
    assert console_as("admin").get("/metrics").status_code == 401
    assert scraped(client)["database_up"] == 1


def test_metrics_say_what_waits_and_how_late_it_is(api, client, settings, pass_time):
    settings.METRICS_TOKEN = TOKEN
    api.start(one_run(task("pack")))
    clocks = [{"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": MINUTE}]
    api.case(desk(quiet_window_ms=4_000, clocks=clocks)).say("Help")
    assert scraped(client)["overdue deadlines"] == 0

    with clock.set_to(clock.now_ms() + HOUR):
        seen = scraped(client)

    # The quiet window and the clock each have a timer.
    assert (seen["overdue deadlines"], seen["lateness_seconds deadlines"], seen["overdue steps"]) == (2, 3596, 0)
    assert [seen[f"{name} acme"] for name in ("cases_unanswered", "cases_overdue", "tasks_offered")] == [1, 1, 1]


def test_a_scrape_scans_no_table_that_grows_with_goals(api):
    with CaptureQueriesContext(connection) as queries:
        metrics.exposition()

    with connection.cursor() as cursor:
        asked = [query["sql"] for query in queries if '"goals_' in query["sql"]]
        plans = [row[3] for sql in asked for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()]
    used = {plan.partition("INDEX ")[2].split(" ")[0] for plan in plans if " goals_" in plan}
    assert used == {"due_for_the_sweep", "due_in_a_queue", "cases_unanswered", "cases_open", "goals_needing_attention"}


def test_counts_add_up_over_processes_and_none_is_written_twice(db):
    first, second = Heartbeat(), Heartbeat()
    first.started_at_ms, second.started_at_ms = 1, 2
    first.count("requests", "2xx", 3)
    second.count("requests", "2xx", 4)
    first.swept_at_ms, second.swept_at_ms = 2000, 1000

    for heartbeat in (first, second, first, second):
        heartbeat._beat()

    assert dict(Total.objects.values_list("name", "value")) == {"requests": 7, LAST_SWEEP: 2000}


@pytest.mark.parametrize(("ago_ms", "shown"), [(29_000, False), (31_000, True)])
def test_every_page_says_so_when_no_sweep_has_run_for_half_a_minute(console_as, pass_time, monkeypatch, ago_ms, shown):
    monkeypatch.setattr(status, "heartbeat", Heartbeat())
    then_ms = clock.now_ms() - ago_ms
    Total.objects.create(name=LAST_SWEEP, label="", value=then_ms)
    Process.objects.create(name="a", host="h", pid=1, roles="steps", started_at_ms=0, seen_at_ms=then_ms)
    viewer = console_as("viewer")

    for path in ("/cases", "/goals", "/reports", "/live/counts"):
        assert (BANNER in viewer.get(path).text) == shown
    assert "/settings/health" not in viewer.get("/cases").text
    assert viewer.get("/settings/health").status_code == 403
    assert len(status.processes()) == (not shown)


def test_machines_and_amounts_of_work_are_in_the_metrics_and_not_on_a_workspaces_page(
    api_as, console_as, client, settings
):
    settings.METRICS_TOKEN = TOKEN
    api_as("admin", "other").case(desk(quiet_window_ms=1)).say("Help")
    with clock.set_to(clock.now_ms() + HOUR):
        seen_at_ms = clock.now_ms()
        Process.objects.create(host="rack-seven", pid=7654321, roles="web", started_at_ms=1000, seen_at_ms=seen_at_ms)
        page, seen = console_as().get("/settings/health").text, scraped(client)

    assert "has waited 59 min" in page or "has waited 1 h" in page
    assert [secret for secret in ("rack-seven", "7654321", "SQLite", "1 overdue") if secret in page] == []
    assert seen["process_start_seconds rack-seven 7654321 web"] == 1


def test_one_process_is_well_by_itself(page):
    page.goto("/settings/health")

    for part, word in (("sweep", "Running"), ("deadlines", "1 worker"), ("steps", "1 worker"), ("redis", "Not used")):
        expect(page.locator(f"#health-{part}")).to_contain_text(word)
    expect(page.get_by_text(BANNER)).to_have_count(0)
    assert page.request.get("/healthz").text() == "ok\n"
    assert_accessible(page)


@pytest.mark.long
def test_scaled_out_each_web_process_speaks_for_all_and_the_banner_goes_when_beat_comes(
    make_server, sign_in, tmp_path, request
):
    server = make_server("postgres", {"OUTLAST_METRICS_TOKEN": TOKEN}, ["--web-only"]).start()
    other = Server(tmp_path, server.env, ["--web-only"], warm=True)
    request.addfinalizer(other.close)
    server.celery("worker")
    client, page = other.start().client(), sign_in(server=server, workspace="acme")
    for process in (server, server, other):
        assert process.client().get("/api/goals").status_code == 401

    wait_until(
        lambda: (seen := scraped(client)).get("requests_total 4xx") == 3 and seen["processes deadlines"], timeout_s=90
    )
    seen = scraped(server.client())
    assert [seen[f"processes {role}"] for role in ("web", "deadlines", "steps")] == [2, 1, 0]
    assert (seen["requests_total 4xx"], seen["redis_up"], seen["last_sweep_timestamp_seconds"]) == (3, 1, 0)
    page.goto("/settings/health")
    expect(page.get_by_text(BANNER)).to_be_visible()
    expect(page.locator("#health-steps")).to_contain_text("No worker")
    assert_accessible(page)

    server.celery("beat")
    wait_until(lambda: scraped(client)["last_sweep_timestamp_seconds"], timeout_s=90)
    Api(server.api()).start(one_run(task("pack")))  # any change refreshes open pages

    expect(page.get_by_text(BANNER)).to_have_count(0)
    assert server.logged_errors() == []
