"""The layout of the weekly report, as an email and on the site."""

import pytest

from tests.e2e.helpers import DEMO

MAX_HEIGHT = 1800


@pytest.mark.parametrize(("width", "screen"), [(1280, 800), (390, 844)])
def test_the_email_tells_its_story_on_one_screen_and_is_short(page, width, screen):
    page.set_viewport_size({"width": width, "height": screen})
    page.goto(f"/repos/{DEMO}/reports")
    page.locator("h1 a").click()
    assert page.locator(".report").bounding_box()["width"] > width - 60
    page.get_by_role("link", name="View as email").click()
    page.wait_for_url("**/email")
    story = page.locator(".story")
    assert [story.locator(part).count() for part in (".tile", "img", ".fixes tr")] == [4, 1, 3]
    assert [", was" in tile for tile in story.locator(".tile").all_inner_texts()] == [True] * 4
    assert "unassigned" not in story.inner_text()
    box = story.bounding_box()
    assert box["y"] + box["height"] <= screen
    assert page.evaluate("document.documentElement.scrollHeight") < MAX_HEIGHT
    assert page.evaluate("document.documentElement.scrollWidth") <= width
