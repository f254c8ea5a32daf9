"""The graph and the timeline."""

from itertools import combinations, pairwise

import pytest
from django.template import Context, Template

from console.examples import catalogue
from console.pages.goals import drawing, layout, routing, timeline
from console.pages.goals.drawing import Mark
from console.pages.goals.routing import Box
from goals.kernel import commands as c
from orchestrations import library
from orchestrations.spec.graph import Graph
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Team
from tests.support.definitions import DAY, SECOND, desk, plan_of, two_nodes


def assert_legible(corners, links):
    routes = routing.route(corners, links, [70] * len(links))
    boxes = [Box(x, y, x + layout.NODE_WIDTH, y + layout.NODE_HEIGHT).grown(-1) for x, y in corners.values()]
    for one, other in combinations([*boxes, *(route.label.grown(-1) for route in routes)], 2):
        assert not one.meets(other)
    for route in routes:
        assert not any(Box.around(ends).meets(box) for ends in pairwise(route.points) for box in boxes)


def test_thirty_nodes_without_positions_fit_a_screen_and_no_edge_or_label_covers_a_node():
    links = [(f"n{at}", f"n{at + 1}") for at in range(29)]
    links += [(f"n{a}", f"n{b}") for a, b in [(6, 2), (15, 13), (10, 9), (18, 18), (24, 18), (4, 29), (6, 8), (0, 1)]]
    corners = layout.place({f"n{at}": (0, 0) for at in range(30)}, links, "n0")
    assert max(x for x, _ in corners.values()) < 1_000
    assert_legible(corners, links)


@pytest.mark.parametrize("example", ["delivery", "support"])
def test_the_examples_are_drawn_where_their_author_put_them(db, example):
    caller = access.caller_for(access.ensure_member("acme", "admin", "admin"))
    Team.objects.create(workspace=caller.workspace, name="tier-2")
    catalogue.publish(caller, example)
    graph = library.all_of(caller.workspace).get().draft
    written = {node.node_id: (node.position.x, node.position.y) for node in graph.nodes}
    assert {node.node_id: (node.x, node.y) for node in drawing.draw(graph).nodes} == written
    assert_legible(written, [(edge.from_node_id, edge.to_node_id) for edge in graph.edges])


def test_the_largest_graph_and_an_unfinished_draft_can_be_drawn():
    nodes = [{"node_id": f"n{at}", "kind": "workflow"} for at in range(500)]
    ends = [(f"n{at % 500}", f"n{(at * 7 + at // 500) % 500}") for at in range(1_999)] + [("n0", "nowhere")]
    edges = [{"edge_id": f"e{at}", "from_node_id": a, "to_node_id": b} for at, (a, b) in enumerate(ends)]
    drawn = drawing.draw(Graph.read({"nodes": nodes, "edges": edges}))
    assert (len(drawn.nodes), len(drawn.edges)) == (500, 1_999)
    assert drawing.draw(Graph.read({})).nodes == []


def test_the_path_the_current_node_and_loops_are_marked(play):
    box = play(two_nodes())
    for edge_id in ("first.on", "second.back"):
        box.do(c.TakeEdge(edge_id))
    drawn = drawing.of_goal(box.view())
    marks = {node.node_id: node.mark and (node.mark.current, node.mark.visits) for node in drawn.nodes}
    assert marks == {"first": (True, 2), "second": (False, 1), "done": None}
    assert {edge.edge_id for edge in drawn.edges if edge.mark} == {"first.on", "second.back"}


def test_a_caller_marks_nodes_and_edges_in_words_as_well_as_colour():
    drawn = drawing.draw(
        plan_of(two_nodes()).graph, {"done": Mark("danger", "Removed")}, {"first.on": Mark(label="new")}
    )
    svg = Template("{% load goal_ui %}{% graph drawn %}").render(Context({"drawn": drawn}))
    assert ">Removed</text>" in svg
    assert ">on · new</text>" in svg


def test_three_weeks_and_a_burst_of_seconds_are_both_legible(play):
    box = play(desk())
    for gap_ms in (2 * SECOND, 2 * SECOND, 21 * DAY, 5 * SECOND):
        box.say()
        box.wait(gap_ms)
    axis = timeline.in_memory(box.view(), box.entries).axis
    places_px = [float(stop.x.rstrip("%")) * axis.width_px / 100 for stop in axis.stops]
    distances_px = [after - before for before, after in pairwise(places_px)]
    assert 18 <= min(distances_px) < max(distances_px) < axis.width_px / 2
    assert [label.text for label in axis.gap_labels()] == ["2 s", "2 s", "4 s", "21 d", "4 s", "1 s"]
    assert [label.text for label in axis.date_labels()] == ["1 Feb 09:00", "22 Feb 09:00"]


def test_stepping_through_a_long_history_meets_every_significant_event_in_a_bounded_window(play):
    box = play(desk())
    while box.event_count < 3 * timeline.WINDOW_EVENTS:
        box.say()
        box.wait(DAY)
    view, cursor, met = box.view(), None, set()
    while (shown := timeline.in_memory(view, box.entries, cursor)).previous:
        assert len(shown.lines) == timeline.WINDOW_EVENTS
        assert len(shown.rows) <= timeline.LISTED_EVENTS
        earlier = [line.entry.cursor for line in shown.stops if line.entry.cursor <= shown.previous][-20:]
        met.update(earlier)
        cursor = earlier[0]
    assert cursor == 1
    assert met >= {entry.cursor for entry in box.entries if entry.event.name in ("case.event_received", "case.replied")}
