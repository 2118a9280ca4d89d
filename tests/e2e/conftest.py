"""One demo server, started as `make run` starts it, and a real browser."""

from time import sleep

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.helpers import DEMO, watched_page
from tests.support.processes import environment, serving
from tests.support.servers import find_program, wait_until

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    find_program("chromium", "chromium-browser", "google-chrome")
    folder = tmp_path_factory.mktemp("demo")
    with serving("--demo", env=environment(folder), log=folder / "log") as server:
        # Asking for a page ten times a second would take the workers' processor.
        wait_until(lambda: sleep(1) or "Up to date." in server.get(f"/repos/{DEMO}/status"), "the demo", 600)
        yield server
        assert "Traceback" not in server.output
        assert not (folder / "hud.sqlite3").exists()


@pytest.fixture(scope="package")
def browser():
    program = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def page(demo, browser):
    with watched_page(browser, demo) as page:
        yield page
