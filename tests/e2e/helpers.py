"""Opens pages in the browser, and watches them for errors."""

import re
from contextlib import contextmanager

from tests.support.processes import environment, hud

DEMO = "simulated/pytorch"
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 800}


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


def new_sign_in_link(demo):
    """Any sign-in uses up the link that the demo printed, and its tests share one demo."""
    return hud("signin", "admin", env=environment(demo.log.parent / "demo")).stdout.strip()
