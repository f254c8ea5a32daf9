"""Makes the pictures in docs/images from the demo: `make screenshots`, or `make screenshots ONLY=queue`.

To add one, write a function under `@shot`. It is given a signed-in page, and may return the part to picture.
"""

import io
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import CHROMIUM, require
from tests.support.server import PROJECT_DIR, Server
from tests.support.studio import Studio

FOLDER = PROJECT_DIR / "docs" / "images"
WINDOW = {"width": 1360, "height": 900}
SHOTS = {}


def shot(function):
    SHOTS[function.__name__.replace("_", "-")] = function
    return function


def open_case(page, key):
    page.goto(f"/cases?q={key}")
    page.locator("[data-row-link]").first.click()
    page.wait_for_url("/cases/*")


@shot
def queue(page):
    page.goto("/cases")


@shot
def reports(page):
    page.goto("/reports?orchestration=support")


@shot
def case(page):
    page.set_viewport_size({**WINDOW, "height": 1040})
    open_case(page, "ticket-1002")


@shot
def clock(page):
    open_case(page, "ticket-987")
    page.locator("#clocks summary").last.click()
    page.set_viewport_size({**WINDOW, "height": 1500})
    return page.locator("#clocks")


@shot
def replay(page):
    open_case(page, "ticket-987")
    for _ in range(6):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#timeline")).to_have_attribute(
        "data-position", parse_qs(urlsplit(page.url).query)["cursor"][0]
    )


@shot
def attention(page):
    page.goto("/attention")


def open_goal(page, words):
    page.goto(f"/goals?q={words}")
    page.locator("[data-row-link]").first.click()
    page.wait_for_url("/goals/*")


@shot
def goal(page):
    open_goal(page, "checkout page")


@shot
def goal_replay(page):
    open_goal(page, "ticket-987")
    page.locator("#history").get_by_role("link", name="wrote").first.click()
    expect(page.locator("#goal-changes")).to_be_visible()
    page.evaluate("scrollTo(0, 0)")


@shot
def library(page):
    page.set_viewport_size({**WINDOW, "height": 500})
    page.goto("/orchestrations")


@shot
def studio(page):
    Studio(page).open("/orchestrations/support?edge=triage-known")


@shot
def studio_steps(page):
    Studio(page).open("/workflows/support-refund?from=support&at=refund&node=pay")


@shot
def studio_clock(page):
    page.set_viewport_size({**WINDOW, "height": 1600})
    Studio(page).open("/orchestrations/support")
    return page.locator("[data-field='case.clocks.0']")


def shorten_the_reply_clock(page):
    api = page.api
    draft = api.get("/orchestrations/support").json()["draft"]
    draft["case"]["clocks"][0]["target_ms"] = 1_800_000
    draft["edges"][3]["when"] = "steps.topic in ['password', 'delivery']"
    api.put(
        "/orchestrations/support", json={**draft, "expected_updated_at_ms": draft["updated_at_ms"]}
    ).raise_for_status()


@shot
def rehearse(page):
    page.goto("/orchestrations/support/rehearse")


@shot
def backtest(page):
    shorten_the_reply_clock(page)
    page.goto("/orchestrations/support/backtest?count=100")
    expect(page.locator(".verdict")).to_be_visible(timeout=30_000)


@shot
def publish(page):
    shorten_the_reply_clock(page)
    page.goto("/orchestrations/support/publish")


def save(png, path):
    """With a palette, which makes a page of flat colours a third of the size."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(path, optimize=True)


def main(names):
    if unknown := set(names) - SHOTS.keys():
        sys.exit(f"There is no shot called {min(unknown)}. There are: {', '.join(SHOTS)}.")
    FOLDER.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(Path(folder), options=["--demo"])) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=require(CHROMIUM, CHROMIUM))
        context = browser.new_context(base_url=server.start().url, viewport=WINDOW, timezone_id="Europe/Berlin")
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(server.login_path("admin", "demo", "demo"))
        page.get_by_role("button").click()
        page.wait_for_url("/cases")
        api = server.api("admin", "demo", "demo")
        for name in names or SHOTS:
            page = context.new_page()
            page.api = api
            part = SHOTS[name](page) or page
            page.mouse.move(0, 0)
            save(part.screenshot(animations="disabled"), FOLDER / f"{name}.png")
            page.close()
            print(f"docs/images/{name}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
