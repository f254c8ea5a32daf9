import json

import pytest
from playwright.sync_api import expect

from console.examples import catalogue
from tests.support.browser import assert_accessible
from tests.support.driving import Api
from tests.support.long import first
from tests.support.studio import Studio, centre
from tests.support.waiting import wait_until

WIDE = {"viewport": {"width": 1500, "height": 900}}


@pytest.fixture
def studio(sign_in):
    return Studio(sign_in(**WIDE))


@pytest.fixture
def admin(server, workspace):
    return Api(server.api("admin", workspace))


def start_blank(studio, name):
    studio.page.goto("/orchestrations")
    studio.page.get_by_role("button", name="New orchestration").click()
    studio.page.get_by_label("Name", exact=True).fill(name)
    studio.page.keyboard.press("Enter")
    studio.settle()


def start_from(studio, example):
    studio.page.goto("/orchestrations")
    studio.page.get_by_role("button", name="New orchestration").click()
    studio.page.get_by_role("button", name=f"Use {catalogue.graphs()[example].name}", exact=True).click()
    studio.settle()


def make_workflow(studio, node):
    studio.select(node)
    studio.page.get_by_role("button", name="New workflow").click()
    studio.page.wait_for_url("**/workflows/*")
    studio.settle()


def go_back_and_pin(studio):
    studio.press("Apply")
    studio.page.get_by_role("link", name="Back to Support").click()
    expect(studio.inspector).to_contain_text("What changed since it was pinned")
    studio.press("Refresh the pin")


def shape_of(draft):
    names = {node["node_id"]: node["name"] for node in draft["nodes"]}
    return {
        (
            names[edge["from_node_id"]],
            edge["transition_key"],
            names[edge["to_node_id"]],
            edge.get("when"),
            "approval" in edge,
        )
        for edge in draft["edges"]
    }


SUPPORT = {
    ("Inbox", "message", "Triage", None, False),
    ("Triage", "answer", "Answer", "steps.topic.refund", True),
    ("Triage", "inbox", "Inbox", "true", False),
    ("Answer", "inbox", "Inbox", "true", False),
}


def test_an_admin_builds_and_publishes_a_support_desk_without_json_and_a_case_runs_on_it(studio, admin):
    page = studio.page
    start_blank(studio, "Support")
    studio.add("Inbox", "Inbox")
    studio.add("Workflow", "Triage")
    studio.add("Workflow", "Answer")

    make_workflow(studio, "Triage")
    studio.add("Value", "Find the topic")
    studio.type("Id", "topic")
    studio.choose("Value", "Fields")
    studio.type("Field name", "refund")
    studio.type("refund: value", "{{ case.batch.exists(m, m.text.contains('refund')) }}")
    go_back_and_pin(studio)

    make_workflow(studio, "Answer")
    studio.add("Reply", "Say so")
    expect(studio.issues).to_contain_text("Saved as a draft")
    studio.type("Reply", "Your refund is on its way.")
    studio.choose("A person reviews it", "Never: it is sent at once")
    go_back_and_pin(studio)

    for source, target in [("Inbox", "Triage"), ("Answer", "Inbox"), ("Triage", "Inbox"), ("Triage", "Answer")]:
        studio.connect(source, target)
    studio.tick("A person must approve it")

    studio.press("Settings")
    studio.type("Quiet window", "0.1 s")
    studio.press("Add a clock")
    studio.type("Target", "4 h")
    studio.tick("Count business hours only")
    studio.press("Add a rung")
    studio.type("Fires", "15 min before")
    studio.press("Add a rung")
    studio.type("Escalate to", "tier-2")
    studio.tick("Has business hours")
    studio.choose("Time zone", "Europe/Berlin")
    studio.type("Friday", "9-13")
    assert_accessible(page)

    expect(studio.issues).to_contain_text("1 issue")
    expect(page.locator(".wire.has-issues")).to_have_count(1)
    studio.issues.get_by_role("link").first.click()
    expect(studio.field("Condition")).to_be_focused()
    page.keyboard.type("steps.nothing")
    expect(studio.inspector).to_contain_text("it reads the step nothing, and no such step")
    studio.field("Condition").fill("steps.topic.r")
    page.get_by_role("option", name="steps.topic.refund").click()
    studio.settle()
    expect(studio.issues).to_contain_text("No issues")
    assert_accessible(page)

    draft = admin.get("/orchestrations/support")["draft"]
    assert shape_of(draft) == SUPPORT
    assert draft["case"]["calendar"]["hours"]["fri"] == [["09:00", "13:00"]]
    assert [rung["offset_ms"] for rung in draft["case"]["clocks"][0]["ladder"]] == [-900_000, 0]

    page.get_by_role("link", name="Rehearse", exact=True).click()
    expect(page.get_by_role("button", name="Plays 21 d")).to_be_visible()
    expect(page.locator("#clocks")).to_contain_text("Breached")  # nobody in the script approves the refund
    page.get_by_role("link", name="Publish…").click()
    page.get_by_role("button", name="Publish version 1").click()
    expect(page.get_by_text("Version 1 is live")).to_be_visible()

    case = admin.case("support")
    case.say("I want a refund")
    wait_until(lambda: any(action["kind"] == "handoff" for action in case.goal().projection()["actions"]))
    case.goal().act("handoff", decision="approve")
    assert wait_until(case.replies) == ["Your refund is on its way."]


def test_the_same_graph_is_built_from_the_outline_by_keyboard(studio, admin):
    page, keyboard = studio.page, studio.page.keyboard

    def key(name):
        keyboard.press(name)
        studio.settle()

    def tab_to(target, back=False):
        """Whatever it lands on has been reached by Tab alone."""
        element = target.element_handle()
        for _ in range(60):
            if element.evaluate("element => element === document.activeElement"):
                return
            keyboard.press("Shift+Tab" if back else "Tab")
        pytest.fail(f"Tab never reaches {target}")

    def open_row(title):
        key("Escape")
        row = page.locator("#studio-outline").get_by_role("link", name=title, exact=True)
        for arrow in ["ArrowUp"] * 8 + ["ArrowDown"] * 8:
            if row.evaluate("element => element === document.activeElement"):
                break
            keyboard.press(arrow)
        key("Enter")
        expect(studio.inspector.get_by_role("heading", name=title)).to_be_focused()

    start_blank(studio, "Support")
    key("o")
    for kind, name in [("Inbox", "Inbox"), ("Workflow", "Triage"), ("Workflow", "Answer")]:
        tab_to(page.get_by_role("button", name=f"Add {kind}"), back=kind != "Inbox")
        key("Enter")
        keyboard.type(name)
        key("Tab")
    for source, target in [("Inbox", "Triage"), ("Answer", "Inbox"), ("Triage", "Inbox"), ("Triage", "Answer")]:
        open_row(source)
        tab_to(studio.field("Connect to"))
        keyboard.type(target)
        key("Tab")
        key("Enter")
    tab_to(studio.field("Condition"))
    keyboard.type("steps.topic.refund")
    tab_to(studio.field("A person must approve it"))
    key("Space")
    assert shape_of(admin.get("/orchestrations/support")["draft"]) == SUPPORT
    assert_accessible(page)

    open_row("Answer")
    key("Escape")
    key("Control+d")
    expect(page.locator("#studio-outline")).to_contain_text("Answer (copy)")
    key("Delete")
    expect(page.locator("#studio-outline")).not_to_contain_text("Answer (copy)")


@pytest.mark.parametrize("example", first(1, catalogue.graphs()))
def test_an_example_that_is_opened_and_saved_exports_unchanged(studio, example):
    page = studio.page
    start_from(studio, example)
    source = catalogue.read(example).written()
    studio.type("Name", "For a moment")
    studio.type("Name", source["orchestration"]["name"])
    studio.open(f"/workflows/{source['workflows'][0]['automation_id']}")

    page.goto("/orchestrations")
    page.get_by_role("button", name="Actions for").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    exported = json.loads(download.value.path().read_text())
    assert exported["orchestration"] == source["orchestration"]
    assert sorted(exported["workflows"], key=str) == sorted(source["workflows"], key=str)


def test_the_canvas_selects_moves_duplicates_and_undoes(studio, admin):
    page = studio.page
    start_from(studio, "delivery")

    def draft():
        return {key: admin.get("/orchestrations/delivery")["draft"][key] for key in ("nodes", "edges")}

    original = draft()
    plan, execute = (studio.node(title).locator(".frame").bounding_box() for title in ("Plan", "Execute"))
    page.keyboard.down("Shift")
    studio.drag((plan["x"] - 10, plan["y"] - 30), (execute["x"] + 30, execute["y"] + 20))
    page.keyboard.up("Shift")
    expect(studio.inspector).to_contain_text("2 selected")
    x, y = centre(studio.node("Plan").locator(".frame"))
    studio.drag((x, y), (x, y - 120))
    moved = [node["position"]["y"] for node in draft()["nodes"]]
    assert moved[0] == moved[1] < moved[2] == 0

    studio.press("Duplicate")
    expect(page.locator(".x6-node")).to_have_count(7)
    expect(page.locator(".x6-edge")).to_have_count(6)
    studio.press("Lay out")
    page.get_by_role("button", name="Add Timer").drag_to(
        page.locator("#studio-canvas"), target_position={"x": 200, "y": 60}
    )
    expect(studio.field("Delay")).to_have_value("1 h")
    studio.type("Delay", "90 min")
    expect(studio.field("Delay")).to_have_value("1 h 30 min")
    edited = draft()

    studio.press("Undo")
    expect(studio.field("Delay")).to_have_value("1 h")
    for _ in range(4):
        studio.press("Undo")
    assert draft() == original
    for _ in range(5):
        studio.press("Redo")
    assert draft() == edited

    page.get_by_role("button", name="Dry-run").click()
    page.get_by_label("Transition key").fill("planned")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("The edge needs an artifact of type “plan”")


def test_a_file_is_imported_as_windows_saves_it_or_its_faulty_line_is_named(studio, browser_problems):
    browser_problems.allow("status of 422")
    page, text = studio.page, json.dumps(catalogue.read("support").written(), indent=2)

    def upload(source):
        file = {
            "name": "desk.json",
            "mimeType": "application/json",
            "buffer": source.replace("\n", "\r\n").encode("utf-8-sig"),
        }
        page.get_by_label("An exported file").set_input_files(file)
        page.get_by_role("button", name="Import the file").click()

    page.goto("/orchestrations")
    page.get_by_role("button", name="Import", exact=True).click()
    upload(text.replace('"name": "Support desk"', '"name" "Support desk"'))
    line = text[: text.index('"name": "Support desk"')].count("\n") + 1
    expect(page.get_by_role("dialog")).to_contain_text(f"at line {line}")
    upload(text)
    expect(studio.issues).to_contain_text("No issues")
    expect(page.locator(".x6-node")).to_have_count(8)


def test_a_graph_too_wide_to_read_opens_legibly_at_its_start_and_lay_out_brings_all_of_it_into_sight(studio, admin):
    page = studio.page
    start_from(studio, "delivery")
    draft = admin.get("/orchestrations/delivery")["draft"]
    nodes = [node | {"position": {"x": 2_000 * place, "y": 0}} for place, node in enumerate(draft["nodes"])]
    admin.post("/orchestrations", **draft | {"orchestration_id": "wide", "nodes": nodes})
    studio.open("/orchestrations/wide")
    expect(studio.node("Plan")).to_be_in_viewport(ratio=0.99)
    assert studio.node("Plan").locator(".frame").bounding_box()["width"] >= 100
    expect(studio.node("Verify")).not_to_be_in_viewport()
    studio.press("Lay out")
    for node in page.locator(".x6-node").all():
        expect(node).to_be_in_viewport(ratio=0.99)


def test_a_double_click_adds_one_node_with_room_around_it(studio):
    start_blank(studio, "Twice")
    for button, count in (("Add Timer", 1), ("Duplicate", 2)):
        studio.page.get_by_role("button", name=button, exact=True).dblclick()
        expect(studio.settle().page.locator(".x6-node")).to_have_count(count)
    canvas, first = (studio.page.locator(it).first.bounding_box() for it in ("#studio-canvas", ".x6-node"))
    assert first["x"] > canvas["x"]
    assert first["y"] > canvas["y"]
