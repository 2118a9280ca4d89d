"""Times every page and API route through a real `hud serve`, at full size and at a tenth, and two pages in Chromium."""

import http.client
import math
import shutil
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from gzip import decompress
from itertools import product
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

LIMIT_MS = 200
LIMIT_RATIO = 2
SMALLER_SIZES = ("at a tenth", "with 9 days")
USABLE_MS = 1000
BROWSED = {"triage": "/repos/simulated/scale/", "grid": "/hud/simulated/scale/main"}
LOADS = 5
WINDOW_REQUESTS = 3


@dataclass
class Site:
    """A server, as an administrator sees it."""

    url: str
    cookie: str
    urls: Mapping[str, Sequence[str]]
    """The paths to request, by label."""

    def get(self, path: str) -> tuple[int, float, bytes]:
        """Request a path, and return the status, the milliseconds to the last byte, and the body.

        No cache has a page, so each is rendered anew.
        """
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        began = time.perf_counter()
        connection.request("GET", path, headers={"Cookie": self.cookie, "Accept-Encoding": "gzip"})
        response = connection.getresponse()
        body = response.read()
        elapsed = 1000 * (time.perf_counter() - began)
        connection.close()
        return response.status, elapsed, decompress(body) if response.getheader("Content-Encoding") else body

    def time(self, label: str, turn: int, more: str = "") -> float:
        """Return the milliseconds for one of a label's URLs, taken in turn. `more` is added to its query string."""
        path = self.urls[label][turn % len(self.urls[label])]
        if more:
            separator = "&" if "?" in path else "?"
            path += separator + more
        status, elapsed, _ = self.get(path)
        if status not in (200, 302):
            raise RuntimeError(f"{path} answered {status}. Give {label} a query in tests/support/scale/urls.py.")
        return elapsed


def p95(times: Sequence[float]) -> float:
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def time_routes(sites: Sequence[Site], requests: int) -> None:
    """Time every route at full size and, if their sites are given, at a tenth and with 9 days.

    Each round requests every route, so a busy period on the machine spreads over them all.
    """
    labels = [label for label, urls in sites[0].urls.items() if sites[0].get(urls[0])[0] != 405]
    times = {label: [list[float]() for _ in sites] for label in labels}
    for site, label in product(sites[1:], labels):
        site.time(label, 0)
    for turn, label in product(range(requests), labels):
        for site, site_times in zip(sites, times[label], strict=True):
            site_times.append(site.time(label, turn))
    print(f"\n{f'milliseconds, of {requests} requests':64} median    p95   a tenth's    9 days'")
    missed = Counter[str]()
    full_size_p95 = {label: p95(large) for label, (large, *_) in times.items()}
    for label in sorted(labels, key=full_size_p95.get, reverse=True):
        large, *smaller = times[label]
        misses = {f"over {LIMIT_MS} ms": p95(large) > LIMIT_MS}
        for size, site_times in zip(SMALLER_SIZES, smaller, strict=False):
            misses[f"over {LIMIT_RATIO} times as slow as {size}"] = p95(large) > LIMIT_RATIO * p95(site_times)
        missed.update(misses)
        others = " ".join(f"{p95(site_times):5.0f} {p95(large) / p95(site_times):4.1f}x" for site_times in smaller)
        flag = "  missed" if any(misses.values()) else ""
        print(f"{label:64} {median(large):6.0f} {p95(large):6.0f} {others}{flag}")
    counts = "; ".join(f"{count:d} {miss}" for miss, count in missed.items())
    print(f"{len(labels)} URLs, the middle one {median(full_size_p95.values()):.0f} ms: {counts}")


def time_other_windows(full: Site) -> None:
    """Time each page that has a choice of days on the longest window, and on a past week, which has no cached list."""
    week = f"days=7&until={datetime.now(UTC) - timedelta(days=7):%Y-%m-%d}"
    print(f"\n{'other windows at full size, median milliseconds':64} 90 days  a past week")
    for label, urls in full.urls.items():
        plain = "?" not in label or label.endswith("}")
        if plain and b'<select name="days">' in full.get(urls[0])[2]:
            longest, past = (median(full.time(label, 0, q) for _ in range(WINDOW_REQUESTS)) for q in ("days=90", week))
            print(f"{label:64} {longest:7.0f} {past:12.0f}")


def time_in_chromium(site: Site) -> None:
    """Time two pages until they have loaded, run their scripts and been painted, with an empty browser cache."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    print()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def load(path: str) -> Any:
            with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
                page = context.new_page()
                assert page.goto(site.url + path).ok
                return page.evaluate(painted)

        for name, path in BROWSED.items():
            times = [load(path) for _ in range(LOADS)]
            flag = "  missed" if max(times) > USABLE_MS else ""
            print(
                f"{name} in Chromium, {LOADS} loads: median {median(times):.0f} ms, slowest {max(times):.0f} ms{flag}"
            )
