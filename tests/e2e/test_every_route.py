"""One page of each route, found by following links, as the administrator."""

import email
import email.policy
import re
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from tests.e2e.audit import Audit, route_of
from tests.e2e.helpers import DEMO, new_sign_in_link, watched_page
from tests.support.routes import routes
from tests.support.servers import wait_until

# Nothing links to these.
TYPED = ("/accounts/sign-in", "/search?q=mi250", f"/repos/{DEMO}/search?q=norm", f"/{DEMO}/", f"/hud/{DEMO}/")
# The second only leads to GitHub and back.
NO_PAGES = ("api/", "accounts/sign-in/github")
# Between them they hold every colour.
IN_THE_DARK = ("/job/", "/pull/", "/incidents/", "/main")


def signed_links(demo):
    """Those in the messages that the demo has written to its folder."""
    files = demo.log.parent.glob("demo/mail/*")
    messages = (email.message_from_bytes(file.read_bytes(), policy=email.policy.default) for file in files)
    texts = (f"{message['List-Unsubscribe']} {message.get_body(['plain']).get_content()}" for message in messages)
    return {route_of(link): link for text in texts for link in re.findall(r"/accounts/mail/[\w/-]+", text)}


def ask_for_mail(page):
    page.goto(f"/repos/{DEMO}/subscriptions")
    page.get_by_label("Email address").fill("on-call@example.com")
    page.get_by_role("button", name="Subscribe").click()
    page.get_by_role("link", name="Alerts").click()
    page.get_by_label("Email address").fill("on-call@example.com")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("button", name="Send a test").click()


def take_an_incident(page):
    page.goto(f"/repos/{DEMO}/")
    page.locator(".incidents tr", has_text="Drain the host").get_by_role("link").first.click()
    page.get_by_label("Assignee").fill("admin")
    page.get_by_role("button", name="Assign").click()
    expect(page.get_by_text("assigned it to admin")).to_be_visible()


def test_every_page_is_sound(demo, page):
    audit = Audit(page, demo.url)
    audit.visit(new_sign_in_link(demo))
    page.get_by_role("button", name="Sign in as admin").click()
    take_an_incident(page)
    ask_for_mail(page)
    jobs = demo.api(DEMO, "jobs?conclusion=failure")["items"]
    richest = next(job for job in jobs if job["pr"] and job["tests"] and job["failures"] and job["utilization"])
    for address in (f"/{DEMO}/job/{richest['id']}", "/", *TYPED):
        audit.waiting[route_of(address)] = address
    wait_until(lambda: len(signed_links(demo)) >= 2, "the messages")
    audit.waiting |= signed_links(demo)
    page.goto(next(link for link in audit.waiting.values() if "/confirm/" in link))
    page.get_by_role("button", name="Confirm").click()
    while address := next((link for route, link in audit.waiting.items() if route not in audit.seen), None):
        audit.visit(address, dark=any(part in address for part in IN_THE_DARK))
    assert not audit.findings, "\n".join(audit.findings)

    def is_a_page(route):
        """The rest only take a POST, send their caller on, or give data."""
        values = defaultdict(lambda: 1, owner="simulated", repo="pytorch")
        response = page.request.get(route.path(values), max_redirects=0)
        return response.status in (200, 404) and response.headers["content-type"].startswith("text/html")

    unseen = (route for route in routes() if route.pattern not in audit.seen)
    assert [route.pattern for route in unseen if not route.pattern.startswith(NO_PAGES) and is_a_page(route)] == []


def test_the_checks_do_notice_faults(demo, browser):
    def spoil(route):
        response = route.fetch()
        faults = '<script>1</script><input><a href="/repos/no/such/">x</a><p style="width: 500px">x</p>'
        route.fulfill(response=response, body=response.text().replace("</main>", f"{faults}</main>"))

    def visit():
        with watched_page(browser, demo) as page:
            page.route(f"{demo.url}/accounts/sign-in", spoil)
            audit = Audit(page, demo.url)
            audit.visit("/accounts/sign-in")
            found.extend(finding.split(": ")[1] for finding in audit.findings)

    found = []
    with pytest.raises(AssertionError, match="inline script"):
        visit()
    assert found == ["broken link", "wider than a phone", "label"]
