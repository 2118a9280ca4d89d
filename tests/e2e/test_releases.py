from playwright.sync_api import expect

from tests.e2e.helpers import DEMO


def test_from_a_failing_release_branch_to_the_commit_that_fixed_trunk(page):
    page.goto(f"/repos/{DEMO}/")
    page.get_by_role("link", name="Releases").click()
    expect(page.locator("#failing-tests tbody tr", has_text="skipped")).to_contain_text("fails")
    fix = page.locator(".card", has_text="and now passes")
    expect(fix).to_contain_text("Fails on release/2.9")
    fix.locator("tr", has_text="Fall back to rocBLAS").locator(".commit-link").click()
    expect(page.locator("h1")).to_contain_text("Fall back to rocBLAS")


def test_a_release_branch_has_its_own_grid_and_triage(page):
    page.goto(f"/repos/{DEMO}/branches")
    page.get_by_role("link", name="release/2.9").first.click()
    expect(page.locator("h1")).to_contain_text("on release/2.9 is red")
    page.get_by_role("link", name="Triage").click()
    expect(page.locator("h1")).to_contain_text("release/2.9 has been red since")


def test_from_a_backport_in_conflict_to_its_original_with_its_builds_and_ticket(page):
    page.goto(f"/repos/{DEMO}/backports")
    page.get_by_label("State").select_option("conflict")
    change = page.locator(".by-branch tbody tr")
    expect(change).to_have_count(1)
    expect(change.locator("td", has_text="conflict")).to_contain_text("CI fails")
    change.locator("th a").first.click()
    expect(page.locator(".backport-targets .card")).to_contain_text(["conflict", "open", "not needed"])
    expect(page.locator("#jenkins-builds tr")).to_contain_text(["passed", "skipped"])
    expect(page.locator("h1 a")).to_have_attribute("href", "https://tracker.example.com/browse/SIM-4217")
