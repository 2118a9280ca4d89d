from playwright.sync_api import expect

from tests.e2e.helpers import DEMO, new_sign_in_link


def test_the_demos_bad_host_gets_an_issue_and_is_drained_burned_in_and_returned(demo, page):
    page.goto(new_sign_in_link(demo))
    page.get_by_role("button", name="Sign in").click()
    [incident] = demo.api(DEMO, "incidents?kind=host&state=open")["items"]
    page.goto(f"/repos/{DEMO}/incidents/{incident['id']}")
    page.get_by_role("button", name="File a GitHub issue").click()
    expect(page.get_by_role("button", name="Close the issue")).to_be_visible(timeout=120_000)

    page.get_by_role("button", name="Drain").click()
    page.get_by_label("Clean runs needed").fill("2", timeout=120_000)
    page.get_by_role("button", name="Start burn-in").click()
    expect(page.locator("p.answer")).to_contain_text("Burn-in passed: 2 clean runs", timeout=300_000)
    expect(page.get_by_role("button", name="Close the issue")).to_be_hidden(timeout=120_000)

    page.get_by_role("button", name="Return to service").click()
    expect(page.locator("main")).to_contain_text("Returned to service", timeout=120_000)
    assert demo.api(DEMO, f"incidents/{incident['id']}/issue")["closed_at"]
