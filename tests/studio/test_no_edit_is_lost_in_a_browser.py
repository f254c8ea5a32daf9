import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import two_nodes
from tests.support.driving import Api
from tests.support.studio import Studio
from tests.support.waiting import wait_until

EDITS = "**/studio/*/*?*"


@pytest.fixture
def admin(server, workspace):
    api = Api(server.api("admin", workspace))
    for name in ("one", "other"):
        api.draft(two_nodes() | {"name": name}, name)
    return api


def draft(admin, name="one"):
    return admin.get(f"/orchestrations/{name}")["draft"]


def cut_off(studio, browser_problems):
    browser_problems.allow("net::ERR_")
    studio.page.context.route(EDITS, lambda route: route.abort())


def test_two_admins_edit_one_draft_and_neither_loses_work(admin, sign_in, browser_problems):
    browser_problems.allow("status of 409")
    ann, bob = (Studio(sign_in(user=user)).open("/orchestrations/one") for user in ("ann", "bob"))
    cut_off(bob, browser_problems)
    bob.field("Most hops").fill("7")
    bob.field("Description").fill("Bob's words")
    ann.type("Name", "Renamed by Ann")
    ann.type("Description", "Ann's words")
    bob.page.context.unroute(EDITS)

    dialog = bob.page.get_by_role("dialog", name="Someone else changed this too")
    expect(dialog).to_contain_text("Ann's words")
    expect(dialog).to_contain_text("Bob's words")
    assert_accessible(bob.page)
    assert draft(admin)["description"] == "Ann's words"
    dialog.get_by_label("Yours").check()
    bob.press("Keep what I chose")

    saved = draft(admin)
    assert (saved["name"], saved["description"], saved["goal_policy"]["max_hops"]) == (
        "Renamed by Ann",
        "Bob's words",
        7,
    )
    expect(bob.field("Name")).to_have_value("Renamed by Ann")

    bob.press("Undo")
    bob.press("Undo")
    assert (draft(admin)["name"], draft(admin)["description"]) == ("Renamed by Ann", "Ann's words")
    assert draft(admin).get("goal_policy", {}).get("max_hops") != 7


def test_a_change_shows_while_the_cursor_rests_in_a_field(admin, page):
    studio = Studio(page).open("/orchestrations/one")
    studio.field("Description").focus()

    admin.draft(two_nodes() | {"name": "Renamed by a caller"}, "one")

    expect(studio.field("Name")).to_have_value("Renamed by a caller")
    expect(studio.field("Description")).to_be_focused()


def test_back_reload_and_a_link_lose_no_edit(admin, page):
    studio = Studio(page).open("/orchestrations/other").open("/orchestrations/one")
    studio.field("Description").fill("Typed, then Back")
    page.go_back()
    expect(studio.field("Name")).to_have_value("other")
    page.go_forward()
    expect(studio.field("Description")).to_have_value("Typed, then Back")

    studio.settle().field("Description").fill("Typed, then reloaded")
    page.reload()
    expect(studio.field("Description")).to_have_value("Typed, then reloaded")

    studio.settle().field("Name").fill("Typed, then left")
    page.locator(".studio-header").get_by_role("link", name="Orchestrations").click()
    expect(page.get_by_role("table")).to_contain_text("Typed, then left")
    assert draft(admin, "other").get("description") is None


def test_edits_outlast_a_dropped_connection_and_never_reach_another_graph(admin, page, browser_problems):
    studio, untouched, nodes = (
        Studio(page).open("/orchestrations/one"),
        draft(admin, "other"),
        len(draft(admin)["nodes"]),
    )
    cut_off(studio, browser_problems)
    studio.field("Description").fill("Typed in a tunnel")
    page.get_by_role("button", name="Add Timer").click()
    expect(page.get_by_text("Offline. Your edits are kept")).to_be_visible()
    studio.open("/orchestrations/other")
    page.context.unroute(EDITS)
    studio.open("/orchestrations/other")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route(EDITS, lose_the_answer, times=1)
    page.goto("/orchestrations/one")
    expect(studio.node("Timer")).to_have_count(1)
    assert wait_until(lambda: draft(admin).get("description")) == "Typed in a tunnel"
    assert len(draft(admin)["nodes"]) == nodes + 1
    assert draft(admin, "other") == untouched


def test_text_that_is_refused_stays_in_its_field_with_the_reason(admin, page, browser_problems):
    browser_problems.allow("status of 422")
    studio = Studio(page).open("/orchestrations/one")
    studio.press("Add Timer")
    studio.field("Delay").fill("90")
    studio.field("Name").fill("Nap")
    expect(studio.inspector).to_contain_text("“90” needs a unit")
    expect(studio.field("Delay")).to_have_value("90")
    expect(page.get_by_text("One field is not saved")).to_be_visible()
    studio.type("Delay", "90 s")
    assert (draft(admin)["nodes"][-1]["name"], draft(admin)["nodes"][-1]["wait"]["delay_ms"]) == ("Nap", 90_000)


def test_a_graph_without_positions_is_laid_out_for_a_viewer_who_can_change_nothing(admin, sign_in):
    before = draft(admin)
    studio = Studio(sign_in("viewer", viewport={"width": 390, "height": 800}, color_scheme="dark")).open(
        "/orchestrations/one"
    )
    lefts = [node.bounding_box()["x"] for node in studio.page.locator(".x6-node").all()]
    assert lefts == sorted(set(lefts))
    studio.page.locator(".x6-node .name").first.click()
    studio.settle().page.keyboard.press("Delete")
    expect(studio.field("Workflow")).to_be_disabled()
    assert studio.page.evaluate("document.documentElement.scrollWidth") == 390
    assert_accessible(studio.page)
    assert draft(admin) == before
