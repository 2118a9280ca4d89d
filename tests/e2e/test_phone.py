from tests.e2e.helpers import DEMO, PHONE

WORDS_ON_TWO_LINES = """element => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  const broken = [];
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/[a-z0-9]+/gi)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def open_incident(page, words):
    page.set_viewport_size(PHONE)
    page.goto(f"/repos/{DEMO}/incidents")
    page.get_by_role("link", name=words).first.click()
    page.wait_for_load_state()


def test_long_names_wrap_between_their_words(page):
    open_incident(page, "invalid configuration argument")
    for element in page.locator("h1, .command code").all():
        assert element.evaluate(WORDS_ON_TWO_LINES) == []


def test_a_wide_matrix_opens_on_its_failures(page):
    open_incident(page, "GPU Hang")
    cell = page.locator(".matrix .hit").first.bounding_box()
    assert 0 <= cell["x"] <= PHONE["width"] - cell["width"]
