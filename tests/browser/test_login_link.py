import re

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.waiting import wait_until


def test_a_person_signs_in_by_link_and_out_again(new_page, server, workspace, browser_problems):
    path = server.login_path("operator", workspace, "ada")
    page = new_page()

    page.goto(f"{path}?next=/accounts/logout/")
    assert_accessible(page)
    page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url("/accounts/logout/")

    browser_problems.allow("status of 410")
    page.goto(path)
    expect(page.get_by_role("link", name="Continue as ada")).to_be_visible()

    page.goto("/accounts/logout/")
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(re.compile("/accounts/login/"))
    assert_accessible(page)


def test_an_inline_script_does_not_run_and_is_noticed(page, browser_problems):
    page.goto("/accounts/logout/")

    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))")

    wait_until(lambda: page.title() and any("CSP violation" in seen for seen in browser_problems.unexpected()))
    assert page.evaluate("window.ran") is None
    browser_problems.allow("script-src")
