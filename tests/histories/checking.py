"""What a stored history must do in any release, on any date: verify, replay as it did, and run to its ends."""

import gzip
import json
import secrets
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from unittest import mock

import time_machine
from django.core.management import call_command
from django.db import connection
from django.db.models import Q

from console.database.startup import prepare_database
from goals import engine, tasks
from goals.kernel import actions
from goals.kernel import commands as c
from goals.models import NO_GOAL, Due, Goal
from goals.queries import goal_queries
from goals.store import verify
from orchestrations import clock
from orchestrations.clock import now_ms
from orchestrations.errors import Refusal
from orchestrations.spec import updates as u
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import ENGINE
from orchestrations.tenancy.models import Workspace
from tests import histories
from tests.histories import recording
from tests.support.smtp import SmtpServer

# Since format 1, an inbox's timeout stands still while a person holds the case, so only its idle end is due.
_DUE_UNDER_LATER_RULES = {"taken over while its inbox counts": "timer at 1775559660000"}
_ANSWERS = {
    "resume": (None, None),
    "extend_budget": (None, {"max_hops": 1_000}),
    "handoff": ("approve", None),
    "approval": ("approve", None),
    "wait": (None, {}),
    "retry": (None, None),
    "go_ahead": (None, None),
    "effect": ("it_happened", {}),
    "transition": (None, {}),
}


@mock.patch.object(clock, "follow", mock.Mock())  # `check` moves the clock, so the database must not keep it
def load(path):
    """Opens a stored file in the environment's empty database, as an operator would."""
    if path.name == histories.EXPORT:
        call_command("import", path)
    elif path.name == histories.POSTGRES_BACKUP:
        call_command("restore", path)
    else:
        Path(connection.settings_dict["NAME"]).write_bytes(gzip.decompress(path.read_bytes()))
    prepare_database()
    Workspace.objects.update(held_since_ms=None)  # a release would also give deliveries new times


def check(folder, at_ms=0):
    """Checks the database as of the moment at which the history stopped, and then runs it on from `at_ms`.

    If that is no later, the API must also answer, and each goal end, as it did then.
    """
    expected = json.loads((folder / histories.EXPECTED).read_text())
    stopped_at_ms = expected["stopped_at_ms"]
    with time_machine.travel((stopped_at_ms + 0.5) / 1000, tick=False) as traveller:
        _verify()
        for goal in expected["goals"].values() if folder in histories.folders(1) else ():
            goal["due"] = _DUE_UNDER_LATER_RULES.get(goal["is"], goal["due"])
        _require_same(expected["goals"], found := observed())
        assert found.keys() == expected["goals"].keys()
        if at_ms <= stopped_at_ms and (folder / histories.ANSWERS).exists():
            answers = json.loads(gzip.decompress((folder / histories.ANSWERS).read_bytes()))
            api = recording.connect(answers["token"])
            _require_same(answers["read"], recording.read(api, answers["read"]))
            for call, *pair in zip(
                answers["calls"], answers["repeats"], recording.ask_again(api, answers["calls"]), strict=True
            ):
                _require_same(*pair, call["asked"]["path"])
        traveller.move_to((max(at_ms, stopped_at_ms) + 0.5) / 1000)
        endings = finish(traveller)
        if at_ms <= stopped_at_ms:
            _require_same(expected["endings"], endings)
        _verify()


def _require_same(old, new, place=""):
    found = list(recording.differences(old, new, place))
    assert not found, "\n".join([f"{len(found)} differences:", *found[:20]])


@contextmanager
def mail_server(api):
    smtp = SmtpServer().start()
    try:
        smtp.use_for(api)
        yield smtp
    finally:
        smtp.stop()


def _verify():
    for workspace_pk, goal_id in Goal.objects.values_list("workspace", "goal_id"):
        assert (differences := verify.differences(workspace_pk, goal_id)) == [], (goal_id, differences)


def admin():
    return access.caller_for(access.find_member(histories.WORKSPACE, "ada"))


def observed():
    """Only what the API promises, so that no later release has a reason to see it otherwise."""
    found = {}
    for view in goal_queries.views(admin(), Goal.objects.order_by("pk")):
        past = [view.at(cursor).state for cursor in range(view.stored.retained_from_cursor, view.state.cursor + 1)]
        stays = groupby(past, lambda state: f"{state.status} at {state.node_id}")
        rows = Due.objects.filter(goal=view.stored.keys.goal_pk).exclude(kind="retry").order_by("kind", "number")
        next_timer = rows.filter(kind="timer").order_by("at_ms").first()
        due = [row for row in rows if row.kind != "timer" or row == next_timer]
        found[view.state.goal_id] = {
            "is": view.case.details.key if view.state.case else view.state.objective,
            "status": view.state.status,
            "replay": ", ".join(f"{next(states).cursor}: {stay}" for stay, states in stays),
            "due": ", ".join(f"{row.kind} at {row.at_ms}" for row in due),
        }
    return found


def fire_timers(traveller, until_ms):
    while due := Due.objects.filter(kind="timer", at_ms__lte=until_ms).order_by("at_ms").first():
        assert due.failures == 0, due.goal.fault
        traveller.move_to((max(due.at_ms, now_ms()) + 0.5) / 1000)
        tasks.wake(due.goal_pk, due.number)
    traveller.move_to((until_ms + 0.5) / 1000)


def pass_word():
    """Tells each child, parent and survivor what another goal has for it."""
    while due := Due.objects.filter(kind__in=("child", "parent", "merge")).order_by("at_ms", "pk").first():
        assert due.failures == 0, due.goal.fault
        tasks.KINDS[due.kind](due.goal_pk, due.number)


def finish(traveller):
    """Plays every worker and every person, and waits only when none has anything to do. Returns how each goal ended."""
    with mail_server(recording.connect(access.issue_token(access.find_member(histories.WORKSPACE, "ada")))):
        return _finish(traveller)


def _finish(traveller):
    caller, tried = admin(), set()
    stored = set(Goal.objects.values_list("goal_id", flat=True))  # any that starts later has a new id each time
    for _ in range(100):
        fire_timers(traveller, now_ms())
        pass_word()
        for due in list(Due.objects.filter(kind="reply")):
            tasks.mail_reply(due.goal_pk, due.number)
        views = goal_queries.views(caller, Goal.objects.order_by("pk"))
        if not [view for view in views if _help(caller, view, tried)]:
            if (timer := Due.objects.filter(kind__in=("timer", "reply")).order_by("at_ms").first()) is None:
                break
            fire_timers(traveller, timer.at_ms)
    unfinished = Goal.objects.filter(~Q(attention_since_ms=None) | Q(status__in=("active", "waiting", "paused")))
    assert not unfinished.exists(), list(unfinished.values_list("title", "status", "node_id", "needs"))
    assert not Due.objects.exclude(goal=NO_GOAL).exists()
    return {view.state.goal_id: view.state.status for view in views if view.state.goal_id in stored}


def _help(caller, view, tried):
    """Gives the goal the first command that it takes, once for each of its cursors."""
    if (moment := (view.state.goal_id, view.state.cursor)) in tried:
        return False
    tried.add(moment)
    for actor, command in _commands(caller.actor, view):
        try:
            engine.execute_as(actor, caller.workspace.pk, view.state.goal_id, command)
        except Refusal:
            continue
        return True
    return False


def _commands(person, view):
    """A job that a worker held when the history stopped is left for its lease to run out."""
    state, key = view.state, secrets.token_hex(8)
    for _, _, step in state.open_jobs():
        yield ENGINE, c.ClaimJob(step.job.number, "history", 60_000)
        yield ENGINE, c.CompleteJob(step.job.number, "history", {})
    for action in reversed(actions.advertised(view)):  # so that `finish` is tried before `back`
        if action.label.startswith("Answer by hand"):
            continue  # the delivery that a webhook wait is for never comes
        if action.kind in _ANSWERS and (action.kind != "extend_budget" or not state.hops_left):
            decision, payload = _ANSWERS[action.kind]
            yield person, c.Act(action.id, state.updated_at_ms, key, "To its end", decision, payload)
    if state.run and state.run.steps_in("open", "backoff") and not state.ending:
        return  # closing its case would cut the run short
    if state.case and not state.case.superseded and state.case.tally.unanswered:
        yield person, c.Update(key, u.Dismiss(seen_seq=view.last_seq))
    if state.case and not state.ending:
        yield person, c.Update(key, u.Close(seen_seq=view.last_seq))
