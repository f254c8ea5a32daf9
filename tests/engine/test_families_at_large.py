"""Items and children where the rest of the product meets them: publishing, replay, moving and deleting."""

from textwrap import dedent

import pytest
from django.core.management import call_command

from goals import tasks
from goals.changes import applying
from goals.models import NO_GOAL, Case, Due, Goal
from goals.retention import expiry, removal
from goals.workers import family, holding
from orchestrations.models import Version
from orchestrations.spec.graph import Graph
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Workspace
from tests.effects.helpers import output
from tests.engine.test_children import carry_word, child, children, doubler
from tests.support.definitions import DAY, compute, desk, end, graph, lifted, link, one_run, step, task, work
from tests.support.driving import Api, GoalAt, ok

SECRET = "My card is 4111"


def passing_on(name, text, detach=False):
    return step("call", action={"kind": "goal", "orchestration_id": name, "input": {"text": text}, "detach": detach})


def case_with_a_grandchild(api, detach):
    last = api.publish(one_run(task("slow")))
    middle = api.publish(one_run(passing_on(last, "{{ input.text }}", detach)))
    case = api.case(desk(passing_on(middle, "{{ case.batch[0].text }}", detach), quiet_window_ms=0))
    case.say(SECRET)
    return case, last


@pytest.fixture
def expire(api, pass_time):
    def after_two_days():
        expiry.configure(access.caller_for(access.find_member("acme", "admin")), DAY, None)
        pass_time(2 * DAY)
        tasks.apply_retention(NO_GOAL, Workspace.objects.get().pk)

    return after_two_days


def test_validation_warns_of_a_child_that_could_not_start_and_not_of_recursion(api):
    def warnings(name, own=None):
        return " ".join(api.do(f"/orchestrations/{api.draft(one_run(child(name)), own)}/validate").get("warnings", []))

    archived = doubler(api)
    api.do(f"/orchestrations/{archived}/archive")
    assert "`absent`, which is not here" in warnings("absent")
    assert "is not published" in warnings(api.draft(one_run(task("a"))))
    assert "is archived" in warnings(archived)
    assert "makes cases" in warnings(api.publish(desk()))
    assert (warnings(doubler(api)), warnings("again", "again")) == ("", "")


def test_applying_needs_each_child_to_be_there_by_its_end(api):
    def applied(**calls):
        files = {"orchestrations": {}, "workflows": {}}
        for name, called in calls.items():
            files["orchestrations"][name], (workflow,) = lifted(one_run(child(called)), name)
            files["workflows"][workflow["automation_id"]] = workflow
        graphs = {name: Graph.read(document) for name, document in files["orchestrations"].items()}
        workflows = {name: Workflow.read(document) for name, document in files["workflows"].items()}
        caller = access.caller_for(access.find_member("acme", "admin"))
        given = applying.Files(graphs, workflows, {}, None)
        outcome = applying.apply(caller, given, publish=True, override_reason=None, dry_run=False)
        return [(problem.id, problem.issue.code) for problem in outcome.problems], Version.objects.count()

    assert applied(a="b") == ([("a", "missing_child")], 0)
    assert applied(a="b", b="a", c="c") == ([], 3)


def test_every_past_moment_of_items_and_children_can_be_shown(api, client):
    client.force_login(access.find_member("acme", "admin").user)
    goal = api.start(one_run(child(doubler(api), "{{ item }}", for_each="{{ [1, 2] }}", max_parallel=1)))
    carry_word()
    cursors = range(1, Goal.objects.get(goal_id=goal.id).cursor + 1)
    statuses = [api.get(f"/goals/{goal.id}/projection", cursor=cursor)["goal"]["status"] for cursor in cursors]
    assert ("waiting" in statuses, statuses[-1]) == (True, "completed")
    assert {client.get(f"/goals/{goal.id}", {"cursor": cursor}).status_code for cursor in cursors} == {200}


def test_a_backtest_replays_items_and_holds_a_child_to_its_share(api):
    nodes = [work("work", task("each", for_each="{{ [1, 2] }}")), work("more", compute("one", 1)), end()]
    name = api.publish(graph(nodes, [link("work", "on", "more", when="true"), link("more", "on", "done", when="true")]))
    api.start(one_run(child(name), goal_policy={"max_total_tokens": 100}))
    carry_word()
    (started,) = children(api, name)
    for _ in range(2):
        started.finish_task(usage={"total_tokens": 60})
    assert started.status() == "paused"
    assert [one["verdict"] for one in api.do(f"/orchestrations/{name}/backtest")["results"]] == ["same"]


def test_a_try_works_out_items_and_starts_no_child(api):
    case = api.case(desk(quiet_window_ms=0))
    case.say("Hello")
    doubled = compute("each", "{{ item * 2 }}", for_each="{{ [1, 2] }}")
    draft = api.draft(desk(doubled, child(doubler(api), "{{ item }}", for_each="{{ steps.each }}", after=["each"])))
    deeds = api.do(f"/orchestrations/{draft}/try", case_id=case.record()["case_id"])["deeds"]
    assert [(deed["source"], deed["arguments"]["input"]["n"]) for deed in deeds] == [("not_made", 2), ("not_made", 4)]
    assert Goal.objects.count() == 1


def test_a_family_moves_half_way_through_and_goes_on(api, tmp_path):
    name = doubler(api, task("slow"))
    goal = api.start(one_run(child(name, "{{ item }}", for_each="{{ [1, 2, 3, 4] }}", max_parallel=2)))
    carry_word()
    children(api, name)[0].finish_task()
    carry_word()
    next(one for one in children(api, name) if one.tasks()).finish_task()  # and its parent has not been told
    call_command("export", "--workspace", "acme", tmp_path / "acme.jsonl")
    removal.remove_goals(Workspace.objects.get().pk, list(Goal.objects.values_list("pk", flat=True)))
    Workspace.objects.all().delete()

    call_command("import", tmp_path / "acme.jsonl")

    holding.release(Workspace.objects.get(), "admin")
    carry_word()
    for one in children(api, name):
        if one.tasks():
            one.finish_task()
    carry_word()
    assert [one["value"]["twice"] for one in output(goal)] == [2, 4, 6, 8]
    assert Goal.objects.filter(parent_id=goal.id).count() == 4


@pytest.mark.parametrize("detach", [True, False])
def test_a_parent_or_a_child_can_expire_before_the_other(api, client, expire, detach):
    name = doubler(api, task("slow") if detach else None)
    api.start(one_run(child(name, detach=detach), *([] if detach else [task("slow", after=["call"])])))
    carry_word()
    expire()
    client.force_login(access.find_member("acme", "admin").user)
    left = GoalAt(api, Goal.objects.get().goal_id)
    assert client.get(f"/goals/{left.id}").status_code == 200
    left.finish_task()
    carry_word()
    assert left.status() == "completed"


def test_a_closed_case_is_kept_while_a_descendant_runs_and_then_all_go(api, expire):
    case, last = case_with_a_grandchild(api, detach=True)
    carry_word()
    ok(case.update("close", seen_seq=99))
    expire()
    assert Goal.objects.count() == 3
    children(api, last)[0].finish_task()
    expire()
    assert (Goal.objects.count(), Case.objects.count()) == (0, 0)


@pytest.mark.parametrize("detach", [True, False])
def test_erasure_reaches_a_grandchild_that_was_given_the_text(api, expire, detach):
    case, last = case_with_a_grandchild(api, detach)
    carry_word()
    assert children(api, last)[0].get()["goal"]["metadata"]["text"] == SECRET
    expire()
    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))
    assert not Goal.objects.exists()


def test_a_child_does_not_start_once_its_case_is_erased(api, monkeypatch):
    case, _ = case_with_a_grandchild(api, detach=False)
    due, start_of = Due.objects.get(kind="child"), family.children.start_of

    def erased_meanwhile(*arguments):
        ok(api.client.delete(f"/cases/{case.record()['case_id']}"))
        return start_of(*arguments)

    monkeypatch.setattr(family.children, "start_of", erased_meanwhile)
    family.reach_child(tasks.due.find(due.goal_pk, due.kind, due.number))
    assert not Goal.objects.exists()


# A worker has made the child, and commits only once the erasure is waiting for it.
ERASE_DURING_A_START = dedent("""
    from concurrent.futures import ThreadPoolExecutor
    from django.db import connection
    from goals import engine, tasks
    from goals.models import Case, Due
    from goals.retention import erasure
    from goals.workers import family
    from orchestrations.tenancy import access

    def start_child(*arguments, start=engine.start_child):
        start(*arguments)
        erasures.append(pool.submit(erasure.erase_case, caller, Case.objects.get().case_id))
        with connection.cursor() as cursor:
            while not (erasures[0].done() or cursor.execute(WAITING).fetchone()):
                pass

    WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    caller, due = access.caller_for(access.find_member("acme", "admin")), Due.objects.get(kind="child")
    engine.start_child, engine.execute_as, pool, erasures = start_child, lambda *_: None, ThreadPoolExecutor(1), []
    family.reach_child(tasks.due.find(due.goal_pk, due.kind, due.number))
    erasures[0].result()
""")


def test_erasure_finds_a_child_that_starts_while_it_waits(make_server):
    server = make_server("postgres", options=["--web-only"]).start()
    api = Api(server.api("admin", "acme", "admin"))
    case_with_a_grandchild(api, detach=True)
    server.manage("shell", "-c", ERASE_DURING_A_START)
    assert api.get("/goals")["goals"] == []
