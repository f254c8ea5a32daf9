from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.definitions import compute, desk
from tests.support.driving import Api


def test_a_folder_is_imported_searched_and_read(page, sign_in, tmp_path):
    folder = tmp_path / "help"
    (folder / "more").mkdir(parents=True)
    for number in range(110):  # more than the files that one request may hold
        (folder / f"more/{number}.txt").write_text(f"Filler {number}")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    (folder / "refunds.md").write_text(
        "# A <b>refund</b>\n\nWithin **30 days** in Łódź. ![Form](https://example.com/f.png)"
        "\n\n## Steps\n\n1. Pack\n2. Post\n\n|a|b|\n|-|-|\n|1|2|"
    )
    page.goto("/articles")
    page.get_by_role("button", name="Import").click()
    page.get_by_label("A folder").set_input_files(folder)
    page.get_by_role("button", name="Import the files").click()

    expect(page.locator("#imported")).to_contain_text("111 added, 1 skipped.")
    expect(page.get_by_label("Skipped files")).to_contain_text("help/logo.png It is not Markdown")
    expect(page.locator("#articles")).to_contain_text("1–50 of 111")
    assert_accessible(page)

    viewer = sign_in("viewer")
    viewer.goto("/articles?q=can+I+be+refunded")
    viewer.get_by_role("link", name="A <b>refund</b>").click()
    expect(viewer.get_by_role("article")).to_contain_text("Within 30 days in Łódź. [Picture: Form]")
    expect(viewer.get_by_role("link", name="Edit")).to_have_count(0)
    assert_accessible(viewer)


def test_two_editors_lose_nothing(sign_in, browser_problems):
    browser_problems.allow("status of 409")
    maya, omar = sign_in("operator", "maya"), sign_in("operator", "omar")
    maya.goto("/articles/new")
    maya.get_by_label("Title").fill("Refunds")
    maya.get_by_label("Text").fill("Within **30** days")
    expect(maya.locator("#article-preview strong")).to_have_text("30")
    maya.get_by_role("button", name="Save").click()
    maya.get_by_role("link", name="Edit").click()
    maya.get_by_label("Text").fill("Maya's words")
    omar.goto(maya.url)
    omar.get_by_label("Text").fill("Omar's words")
    maya.get_by_role("button", name="Save").click()
    expect(maya.get_by_role("article")).to_have_text("Maya's words")

    omar.get_by_role("button", name="Save").click()

    expect(omar.get_by_role("region", name="Their version")).to_contain_text("Maya's words")
    expect(omar.get_by_label("Text")).to_have_value("Omar's words")
    assert_accessible(omar)
    omar.get_by_label("Text").fill("Both")
    omar.get_by_label("Replace their version").check()
    omar.get_by_role("button", name="Save").click()
    expect(omar.get_by_role("article")).to_have_text("Both")


def test_an_article_goes_into_a_reply_by_keyboard(server, workspace, page):
    api = Api(server.api(workspace=workspace))
    api.do("/articles", title="Refunds", body="Fill in [the form](https://acme.example/f).\n\n1. Pack\n2. Post")
    api.do("/articles", title="Parcels", body="A late parcel is **refunded** <b>too</b>.")
    case = api.case(desk(compute("nothing"), quiet_window_ms=0))
    page.goto(f"/cases/{case.say('Money back?')['case']['case_id']}")
    reply, press = page.get_by_label("Reply to the customer"), page.keyboard.press
    reply.fill("Hello,")
    press("Escape")

    press("f")
    page.keyboard.type("parcel")
    expect(page.get_by_label("Best matches").get_by_role("listitem")).to_have_count(1)
    page.get_by_label("Search articles").fill("refund")
    press("Enter")  # before the answer has come
    expect(page.get_by_role("region", name="The article")).to_contain_text("Fill in the form")
    expect(page.get_by_role("region", name="The article")).to_be_focused()
    assert_accessible(page)
    for key in ("Tab", "Tab", "Enter"):
        press(key)
    whole = "Hello,\n\nFill in the form (https://acme.example/f).\n\n1. Pack\n2. Post"
    expect(reply).to_have_value(whole)
    expect(reply).to_be_focused()

    for key in ("Escape", "f", "ArrowDown", "ArrowDown", "Tab", "Enter"):
        press(key)
    page.reload()
    expect(reply).to_have_value(f"{whole}\n\nA late parcel is refunded <b>too</b>.")
