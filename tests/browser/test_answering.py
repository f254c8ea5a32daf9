"""Writing a saved reply, using it on a case and in the queue, pasting a picture, and Send and close."""

import base64

from playwright.sync_api import expect

from tests.browser.test_finding import WIDE, assert_sound_wide_and_narrow
from tests.support.definitions import compute, desk
from tests.support.driving import Api
from tests.support.mails import PNG

NAME = "[x](http://evil.example) {{ 1 }}"
GIVE_A_PICTURE = """(box, [how, name, content]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(content), (one) => one.charCodeAt(0))], name, { type: "image/png" }));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  box.dispatchEvent(how === "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
}"""


def test_a_saved_reply_is_written_then_sent_to_one_case_and_to_many(server, workspace, sign_in, browser_problems):
    browser_problems.allow("409")
    api = Api(server.api(workspace=workspace))
    name = api.publish(desk(compute("nothing"), quiet_window_ms=0))
    kettle, lamp, chair = (api.case(name, key) for key in ("kettle", "lamp", "chair"))
    for case, author in ((kettle, NAME), (lamp, "Ida Berg"), (chair, "Omar")):
        case.say(f"My {case.address['key']} came broken.", author=author)
    api.do("/saved-replies", name="Apology", text="We are sorry, and will look into a refund.")
    page = sign_in("operator", "maya", viewport=WIDE)
    dialog, box = page.get_by_role("dialog"), page.get_by_label("Reply to the customer")

    page.goto("/settings/signature")
    page.get_by_label("Signature").fill("Maya\n*Acme support*")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".markdown em")).to_have_text("Acme support")
    assert_sound_wide_and_narrow(page)

    page.goto("/saved-replies")
    page.keyboard.press("n")
    dialog.get_by_label("Name").fill("Refund")
    dialog.get_by_label("Text").fill("Hello {{ customer.name }},\n\nwe have **refunded** your {{ case.key }}.")
    dialog.get_by_label("Add tags").fill("refund")
    dialog.get_by_label("Assignee").select_option("Whoever sends it")
    dialog.get_by_label("Priority").select_option("Low")
    assert_sound_wide_and_narrow(page)
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#saved-replies")).to_contain_text("Assign to whoever sends it")
    assert_sound_wide_and_narrow(page)

    page.goto(f"/cases/{kettle.record()['case_id']}")
    page.keyboard.press("i")
    expect(dialog.locator(".hit")).to_have_count(2)
    assert_sound_wide_and_narrow(page)
    page.keyboard.type("refu\n")
    expect(box).to_be_focused()
    page.keyboard.type(" Sorry!")
    page.get_by_role("button", name="Leave out: Set priority to low").click()
    page.reload()
    expect(page.locator("#reply-then .badge")).to_have_text(["Tag refund", "Assign to maya"])
    for how, file_name in (("paste", "image.png"), ("drop", "wrong.png")):
        box.evaluate(GIVE_A_PICTURE, [how, file_name, base64.b64encode(PNG).decode()])
    page.get_by_label("Attach files to the reply").set_input_files({"name": "a.txt", "mimeType": "", "buffer": b"a"})
    page.get_by_role("button", name="Leave out: wrong.png").click()
    page.get_by_role("button", name="Preview the reply").click()
    expect(dialog.locator("strong")).to_have_text("refunded")
    assert_sound_wide_and_narrow(page)
    page.keyboard.press("Escape")
    assert_sound_wide_and_narrow(page)

    kettle.say("The lid too.")
    expect(page.locator("#new-notice")).to_be_visible()
    page.get_by_role("button", name="Send and close").click()
    expect(page.locator(".unseen")).to_contain_text("The lid too.")
    assert (kettle.replies(), kettle.record()["tags"], kettle.record()["status"]) == ([], [], "open")
    box.press("Control+Alt+Enter")
    sent = page.locator(".bubble.reply .markdown")
    expect(sent).to_have_text(f"Hello {NAME}, we have refunded your kettle. Sorry! Maya Acme support")
    expect(sent.get_by_role("link")).to_have_count(0)
    expect(page.locator("#composer .extras .badge")).to_have_count(0)
    record = kettle.record()
    assert [record[part] for part in ("status", "tags", "assignee", "priority")] == [
        "closed",
        ["refund"],
        "maya",
        "normal",
    ]
    assert [file["name"] for file in kettle.messages()[-1]["attachments"]] == ["picture-1.png", "a.txt"]
    assert_sound_wide_and_narrow(page)

    page.goto("/cases")
    page.get_by_label("Select all").check()
    page.keyboard.press("i")
    dialog.get_by_label("Saved reply").select_option("Refund")
    dialog.get_by_text("Your reply").first.click()
    expect(dialog).to_contain_text("My chair came broken.")
    assert_sound_wide_and_narrow(page)
    chair.say("Never mind!")
    dialog.get_by_role("button", name="Send to 2 cases").click()
    expect(dialog.get_by_role("listitem")).to_contain_text(["chair Not sent", "lamp Reply added"])
    assert_sound_wide_and_narrow(page)
    assert (len(lamp.replies()), chair.replies()) == (1, [])


def test_a_picture_that_is_pasted_while_a_reply_is_on_its_way_stays_for_the_next(server, workspace, page):
    case = Api(server.api(workspace=workspace)).case(desk(compute("nothing"), quiet_window_ms=0))
    page.goto(f"/cases/{case.say('Hello')['case']['case_id']}")
    box, picture = page.get_by_label("Reply to the customer"), base64.b64encode(PNG).decode()

    def paste_meanwhile(route):
        box.evaluate(GIVE_A_PICTURE, ["paste", "second.png", picture])
        route.continue_()

    page.route("**/updates/reply", paste_meanwhile)
    box.fill("See this")
    box.evaluate(GIVE_A_PICTURE, ["paste", "first.png", picture])

    box.press("Control+Enter")

    expect(page.locator(".bubble.reply .files a")).to_contain_text(["first.png"])
    expect(page.locator("#reply-files-list .badge")).to_have_text(["second.png"])
    assert page.locator("#reply-files").evaluate("input => [...input.files].map(file => file.name)") == ["second.png"]
