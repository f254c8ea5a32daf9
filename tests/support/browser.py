"""Fixtures for the system's Chromium. A console error, an uncaught exception or a CSP violation fails the test."""

import asyncio

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import CHROMIUM, require

TIMEOUT_MS = 20_000

_REPORT_CSP_VIOLATIONS = """
    document.addEventListener("securitypolicyviolation", (event) =>
        console.error(`CSP violation: ${event.violatedDirective} blocked ${event.blockedURI}`));
"""

# Rules that can only find lesser faults are not run, and only the findings leave the page.
_FIND_SERIOUS_FAULTS = """async () => {
    const lesser = axe._audit.rules.filter((rule) => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(lesser.map((rule) => [rule.id, { enabled: false }]));
    return (await axe.run({ rules, resultTypes: ["violations"] })).violations;
}"""


class BrowserProblems:
    def __init__(self):
        self._seen, self._allowed = [], []

    def allow(self, text):
        """For errors that a test provokes: Chromium logs each failed request, as in "status of 404"."""
        self._allowed.append(text)

    def watch(self, context):
        context.add_init_script(_REPORT_CSP_VIOLATIONS)
        context.on("console", self._on_console)
        context.on("weberror", lambda failure: self._seen.append(f"Uncaught: {failure.error}"))

    def unexpected(self):
        return [problem for problem in self._seen if not any(text in problem for text in self._allowed)]

    def _on_console(self, message):
        if message.type == "error":
            self._seen.append(f"{message.text} ({message.location['url']})")


@pytest.fixture(scope="session")
def _chromium():
    """Launches one browser for all tests, and gives it with Playwright's event loop."""
    program = require(CHROMIUM, CHROMIUM)
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-software-rasterizer"]
        launched, loop = playwright.chromium.launch(executable_path=program, args=options), asyncio.get_running_loop()
        yield launched, loop
        asyncio._set_running_loop(loop)
        launched.close()


@pytest.fixture
def browser(_chromium):
    """Lets Playwright's loop count as running for this test only, since Django refuses to query inside a loop."""
    launched, loop = _chromium
    asyncio._set_running_loop(loop)
    yield launched
    asyncio._set_running_loop(None)


@pytest.fixture
def browser_problems():
    problems = BrowserProblems()
    yield problems
    assert problems.unexpected() == []


@pytest.fixture
def new_page(browser, browser_problems, request):
    """Opens a signed-out page with cookies of its own. Options are Playwright's, such as `color_scheme`."""

    def open_page(server=None, **options):
        server = server or request.getfixturevalue("server")
        context = browser.new_context(base_url=server.url, **options)
        request.node.addfinalizer(context.close)  # before its server stops, or a live page would log failed requests
        context.set_default_timeout(TIMEOUT_MS)
        browser_problems.watch(context)
        return context.new_page()

    return open_page


@pytest.fixture
def sign_in(new_page, workspace, request):
    """Opens a blank page whose visitor is a member of the test's workspace."""

    def open_page(role="admin", user=None, workspace=workspace, server=None, **options):
        server = server or request.getfixturevalue("server")
        page = new_page(server, **options)
        path = server.login_path(role, workspace, user)
        page.request.get(path)
        (token,) = [cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "outlast_csrf"]
        assert page.request.post(path, form={"csrfmiddlewaretoken": token}, max_redirects=0).status == 302
        return page

    return open_page


@pytest.fixture
def page(sign_in):
    """Signed in as the admin of the test's workspace, on the shared SQLite server."""
    return sign_in()


def assert_accessible(page):
    """No serious or critical finding by axe."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {Axe().axe_script} }}")
    violations = page.evaluate(_FIND_SERIOUS_FAULTS)
    findings = [
        f"{violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not findings, "\n".join(findings)
