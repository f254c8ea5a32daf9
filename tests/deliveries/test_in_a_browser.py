from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.support.browser import assert_accessible


def test_an_admin_sets_up_and_tests_each_channel(make_server, sign_in, browser_problems, smtp, subscriber):
    page = sign_in(server=make_server(env={"OUTLAST_ALLOWED_PRIVATE_HOSTS": "127.0.0.1"}).start())
    dialog = page.get_by_role("dialog")

    page.goto("/settings/mail-out")
    page.get_by_label("From address").fill("help@acme.example")
    page.get_by_label("Server", exact=True).fill("127.0.0.1")
    page.get_by_label("Encryption").select_option("none")
    page.get_by_label("Port").fill(str(smtp.port))
    expect(page.get_by_label("API URL")).to_be_hidden()
    assert_accessible(page)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Send a test").click()
    dialog.get_by_label("To").fill("ops@acme.example")
    dialog.get_by_role("button", name="Send", exact=True).click()
    assert smtp.wait_for(1)[0].recipients == ["ops@acme.example"]

    page.goto("/settings/notifications")
    page.get_by_role("button", name="Add a chat room").click()
    dialog.get_by_label("Incoming webhook URL").fill(subscriber.url)
    dialog.get_by_role("button", name="Add").click()
    page.locator("#rooms").get_by_role("button", name="Send a test").click()
    expect(page.locator("#rooms")).to_contain_text("Working")
    assert subscriber.url not in page.content()
    assert_accessible(page)

    page.goto("/settings/subscriptions")
    page.get_by_role("button", name="New subscription").click()
    dialog.get_by_label("URL").fill(subscriber.url)
    assert_accessible(page)
    dialog.get_by_role("button", name="Subscribe").click()
    secret = page.locator("#signing-secret").inner_text()
    dialog.get_by_role("button", name="I have copied it").click()
    page.get_by_role("link", name="127.0.0.1").click()
    page.wait_for_url("/settings/subscriptions/*")
    page.get_by_role("button", name="Send a test").click()
    posted = subscriber.wait_for(2)[1]
    assert Webhook(secret).verify(posted.body, posted.headers)["type"] == "test"
    assert secret not in page.content()

    browser_problems.allow("409")
    subscriber.answer = lambda posted: 401
    expect(page.locator("#destination")).to_contain_text("Working")
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator(".refusal")).to_have_text("It answered with status 401.")
