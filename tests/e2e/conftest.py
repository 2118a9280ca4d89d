"""One demo server, started as `make run` starts it, and a real browser."""

import re
from contextlib import contextmanager
from time import sleep

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import environment, serving
from tests.servers import find_program, wait_until

DEMO = "simulated/pytorch"
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 800}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    find_program("chromium", "chromium-browser", "google-chrome")
    folder = tmp_path_factory.mktemp("demo")
    with serving("--demo", env=environment(folder), log=folder / "log") as server:
        # Asking for a page ten times a second would take the workers' processor.
        wait_until(lambda: sleep(1) or "Everything is current" in server.get(f"/repos/{DEMO}/status"), "the demo", 600)
        yield server
        assert "Traceback" not in server.output
        assert not (folder / "hud.sqlite3").exists()


@pytest.fixture(scope="package")
def browser():
    program = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@contextmanager
def watched_page(browser, server, **options):
    """Fails on a script error, a failed request, a breach of the content policy or a request to another host."""
    faults = []
    with browser.new_context(base_url=server.url, viewport=DESKTOP, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append((page.url, error)))
        # Chromium reports a failed request and a breach of the policy on the console.
        page.on("console", lambda message: message.type == "error" and faults.append((message.location, message.text)))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append((page.url, request.url)))
        yield page
    assert not faults, "\n".join(map(str, faults))


def sign_in_link(server):
    return re.search(r"once: (\S+)", server.output)[1]


@pytest.fixture
def page(demo, browser):
    with watched_page(browser, demo) as page:
        yield page
