import re

from playwright.sync_api import expect

from tests.e2e.helpers import DEMO


def test_from_unused_gpus_to_the_flat_line_before_a_timeout(page):
    page.goto(f"/repos/{DEMO}/utilization")
    expect(page.locator("h1")).to_contain_text("GPU-hours did useful work")
    expect(page.locator(".chart .legendtext").first).to_have_text("Useful")
    # The job that wasted most is the one that hung.
    page.locator("a[href$='#utilization']").first.click()
    expect(page.locator(".card .clue")).to_contain_text("stayed flat")
    expect(page.get_by_text("Never used: GPU 1.")).to_be_visible()
    expect(page.locator(".chart .bartext", has_text="quantize/test_fp4.py")).to_be_visible()
    expect(page.locator(".chart .legendtext", has_text=re.compile("^Failure$"))).to_be_visible()


def test_the_nightlies_show_a_missed_night_the_image_to_pull_and_what_broke(demo, page):
    [image] = demo.api(DEMO, "images?newest=true&branch=nightly")["items"]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/repos/{DEMO}/")
    page.get_by_role("link", name="Releases").click()
    page.get_by_role("link", name="Nightlies").click()
    page.get_by_role("link", name="docker-nightly").click()
    page.wait_for_url(re.compile("workflow=docker-nightly"))
    expect(page.locator("h1")).to_contain_text("1 of 3 variants is failing")
    expect(page.locator(".nights .missing")).to_have_count(4)

    page.locator(".images li", has_text="a newer build failed").get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == image["pull_command"]
    expect(page.locator(".break")).to_contain_text(image["rocm"])
    page.get_by_role("link", name="First bad").click()
    expect(page.locator(".card").first).to_contain_text("libhipblaslt")
