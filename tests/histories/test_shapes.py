"""What a released format stored means the same today, whatever has become of the classes that read it."""

import json
from dataclasses import dataclass
from functools import partial

import pytest
from msgspec import Struct

from console.transfer import tables
from goals.kernel import codec
from goals.kernel import commands as c
from goals.kernel.state import State
from orchestrations import limits
from orchestrations.errors import InvalidDefinition
from orchestrations.spec import expressions, formats
from orchestrations.spec import updates as u
from orchestrations.spec.graph import Graph
from orchestrations.spec.shapes import Shape, as_asked
from tests.histories import shapes
from tests.support import definitions as d


@pytest.mark.parametrize("number", range(1, formats.FORMAT + 1))
def test_no_stored_name_field_or_default_changes_without_an_upgrade(number):
    released = json.loads((shapes.FOLDER / f"format-{number}.json").read_text())
    upgrade = partial(formats.upgrade, written_in=number)

    assert shapes.Comparison(released, shapes.described(), upgrade).losses() == []


def test_each_upgrade_is_for_a_class_or_a_table_that_exists():
    known = {*shapes.described()["objects"], *tables.BY_LABEL, *tables.LEFT_OUT}

    assert {name for upgrades in formats.UPGRADES.values() for name in upgrades} <= known


class Before(Struct):
    name: str
    tries: int = 3
    note: str | None = None


class After(Struct):
    title: str
    tries: int = 5
    note: str = ""
    tags: list[str] | None = None


def test_the_comparison_finds_each_kind_of_loss_until_it_is_upgraded():
    def losses(upgrade):
        return shapes.Comparison(shapes.described({"it": Before}), shapes.described({"it": After}), upgrade).losses()

    def upgrade(_, fields):
        fields.update(title=fields.pop("name"), tries=fields.get("tries", 3), note=fields.get("note"))

    assert losses(lambda *_: None) == [
        "`After.name` would be dropped",
        '`After.note` no longer allows "null"',
        "`After.note` would lose its old default",
        "`After.title` would be missing",
        "`After.tries` would lose its old default",
    ]
    assert losses(upgrade) == ['`After.note` no longer allows "null"']


def test_an_upgrade_reaches_its_type_inside_events_and_states(monkeypatch):
    monkeypatch.setitem(formats.UPGRADES[1], "Policy", lambda fields: fields.setdefault("on_limit", "fail"))
    event = '{"event":"goal.budget_extended","policy":{"max_hops":5}}'
    state = {
        "goal_id": "g",
        "orchestration_id": "o",
        "version": 1,
        "objective": "",
        "started_by": "ann",
        "created_at_ms": 0,
        "visit": {"node_id": "n"},
        "policy": {"max_hops": 5},
        "metadata": {"inline": 2.0},
    }

    assert codec.decode_event(f"[1,{event}]").policy.on_limit == "fail"
    assert codec.decode_event(f"[{formats.FORMAT},{event}]").policy.on_limit == "pause_for_review"
    read = codec.decode(json.dumps([1, state]), State)
    assert (read.policy.on_limit, repr(read.metadata.inline)) == ("fail", "2.0")


def test_an_upgrade_reaches_its_type_inside_a_published_version(monkeypatch):
    monkeypatch.setitem(formats.UPGRADES[1], "CasePolicy", lambda fields: fields.setdefault("quiet_window_ms", 9))

    assert Graph.stored({"case": {}}, 1).case.quiet_window_ms == 9
    assert Graph.stored({"case": {}}).case.quiet_window_ms == 4_000


def test_what_a_later_release_stored_is_refused():
    with pytest.raises(formats.UnknownFormat):
        codec.decode_event(f'[{formats.FORMAT + 1},{{"event":"goal.yielded"}}]')
    with pytest.raises(formats.UnknownFormat):
        Graph.stored({}, formats.FORMAT + 1)


def test_a_stored_version_is_not_held_to_todays_limits():
    past = {"name": "n" * (limits.KEY_CHARS + 1), "case": {"clocks": [{"clock_id": "reply"}] * (limits.CLOCKS + 1)}}
    source = f"size('{'x' * limits.EXPRESSION_CHARS}') > 0"

    with pytest.raises(InvalidDefinition):
        Graph.read(past)
    assert Graph.stored(past).case.clocks[-1].stops == "close"
    assert "limit" in expressions.problem_in(source)
    assert expressions.compiled(source).holds(lambda *_: None)


def test_a_stored_definition_reads_as_it_did_when_it_was_accepted():
    nodes = [{"node_id": "nap", "kind": "wait", "wait": d.signal()}, {"node_id": "end", "kind": "terminal"}]
    accepted = Graph.read({"nodes": nodes, "edges": [d.link("nap", "woken", "end")], "case": {"clocks": [{}]}})

    assert Graph.stored(accepted.written()) == accepted


def test_a_digest_outlives_a_new_field_and_a_new_class_name():
    class Answer(u.Informed):
        name = "reply"
        text: str
        tags: list[str] | None = None
        loud: bool = False

    @dataclass(frozen=True)
    class Change(c.Update):
        pass

    stored = "6acc1ebeddfb63178d163e2b464f2c4421590ad9d6026811f4df944a1f7c073a"  # by format 1

    assert c.Update("k", u.Reply(text="Hello")).idempotency_key().content == stored
    assert Change("k", Answer(text="Hello", tags=None)).idempotency_key().content == stored
    assert Change("k", Answer(text="Hello", tags=["a"])).idempotency_key().content != stored


def test_a_requests_digest_counts_a_new_field_only_where_it_is_given():
    class Request(Shape):
        key: str
        loud: bool = False

    assert as_asked(Request(key="k")) == {"key": "k"}
    assert as_asked(Request(key="k", loud=True)) == {"key": "k", "loud": True}
