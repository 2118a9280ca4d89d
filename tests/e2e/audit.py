"""What is asked of every page: its links work, it fits a phone, and axe-core finds nothing serious."""

from urllib.parse import parse_qs, unquote, urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from django.urls import resolve

from tests.e2e.helpers import DESKTOP, PHONE

CHARTS_DRAWN = "() => [...document.querySelectorAll('[data-plotly]')].every(chart => chart.querySelector('svg'))"
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]
# axe takes time by the element. Later rows repeat the first ones' markup.
RUN_AXE = """async (only) => {
  const repeated = 'tbody > :nth-child(n+7), tbody:nth-of-type(n+5), .log .line:nth-child(n+12)';
  document.querySelectorAll(repeated).forEach(element => element.remove());
  const { violations } = await axe.run({ resultTypes: ['violations'], runOnly: only });
  return violations.filter(found => ['serious', 'critical'].includes(found.impact))
    .map(found => `${found.id}: ${found.nodes[0].html}`);
}"""


def route_of(address):
    return resolve(unquote(urlsplit(address).path)).route


class Audit:
    def __init__(self, page, site):
        self.page = page
        self.site = site
        self.findings = []
        self.seen = set()
        """The routes that have answered."""
        self.waiting = {}
        """By route, the first address that a link gave for a page."""
        self._followed = set()

    def visit(self, address, dark=False):
        assert self.page.goto(address).ok, address
        self.seen.add(route_of(address))
        self.page.wait_for_function(CHARTS_DRAWN)
        found = [f"broken link: {link}" for link in self._new_links() if not self._works(link)]
        self.page.set_viewport_size(PHONE)
        if not self._fits():
            found.append("wider than a phone")
        self.page.set_viewport_size(DESKTOP)
        found += self.serious_findings()
        if dark:
            self.page.emulate_media(color_scheme="dark")
            found += self.page.evaluate(RUN_AXE, ["color-contrast"])
            self.page.emulate_media(color_scheme="light")
        self.findings += [f"{address}: {finding}" for finding in found]

    def serious_findings(self):
        self.page.evaluate(AXE_SCRIPT)
        return self.page.evaluate(RUN_AXE, WCAG)

    def _fits(self):
        """A chart is one labelled image, and Plotly takes a moment to follow the window, so each is emptied."""
        return self.page.evaluate("""() => {
          for (const chart of document.querySelectorAll('[data-plotly]')) chart.replaceWith(chart.cloneNode());
          document.querySelectorAll('[data-plotly]').forEach(chart => delete chart.dataset.plotly);
          return document.documentElement.scrollWidth <= innerWidth;
        }""")

    def _new_links(self):
        """One of each kind: its route, the names in its query, and its anchor without any number."""
        for link in self.page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)"):
            parts = urlsplit(link)
            if link.startswith(self.site):
                names = frozenset(name for name in parse_qs(parts.query) if not name.endswith("sort"))
                kind = route_of(link), names, parts.fragment.rstrip("0123456789")
                if kind not in self._followed and parts.fragment != "main":
                    self._followed.add(kind)
                    yield link

    def _works(self, link):
        response = self.page.request.get(link)
        anchor = urlsplit(link).fragment
        if response.headers["content-type"].startswith("text/html"):
            self.waiting.setdefault(route_of(link), link)
        else:
            self.seen.add(route_of(link))
        return response.ok and (not anchor or f'id="{anchor}"' in response.text())
