from playwright.sync_api import expect

from tests.support import definitions as d
from tests.support.browser import assert_accessible
from tests.support.driving import Api


def test_an_admin_sets_retention_and_erases_a_case(page, server, workspace, browser_problems):
    browser_problems.allow("status of 404")  # the page may refresh itself once more before it leaves
    api = Api(server.api(workspace=workspace))
    case_id = api.case(d.desk()).say("Forget me")["case"]["case_id"]

    page.goto("/settings/retention")
    page.get_by_label("Keep ended goals").fill("365 d")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("It will delete 0 goals and 0 cases.")).to_be_visible()
    assert_accessible(page)

    page.goto(f"/cases/{case_id}")
    page.get_by_role("button", name="More").click()
    page.get_by_role("button", name="Erase", exact=True).click()
    page.get_by_role("button", name="Erase the case").click()

    expect(page.get_by_text("The case has been erased.")).to_be_visible()
    assert api.get("/cases")["cases"] == []
