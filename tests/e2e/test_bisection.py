from playwright.sync_api import expect

from tests.e2e.helpers import DEMO, new_sign_in_link


def test_one_click_finds_the_demos_culprit_and_offers_its_revert(demo, page):
    page.goto(new_sign_in_link(demo))
    page.get_by_role("button", name="Sign in").click()
    incidents = demo.api(DEMO, "incidents?kind=regression&state=open")["items"]
    [incident] = [item for item in incidents if "invalid configuration" in item["title"]]
    assert len(incident["suspect_commits"]) > 5
    page.goto(f"/repos/{DEMO}/incidents/{incident['id']}")
    page.get_by_role("button", name="Bisect").click()

    panel = page.locator("#bisection")
    expect(panel).to_contain_text("Cause: code", timeout=300_000)
    expect(page.get_by_role("button", name="Revert")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="Confirmed by bisection")).to_contain_text("Use a larger tile")
