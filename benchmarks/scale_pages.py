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
USABLE_MS = 1000
BROWSED = {"triage": "/repos/simulated/scale/", "grid": "/hud/simulated/scale/main"}
LOADS = 5
WINDOW_REQUESTS = 3


@dataclass
class Site:
    """A server, as an administrator sees it."""

    url: str
    cookie: str
    addresses: Mapping[str, Sequence[str]]
    """By label."""

    def get(self, address: str) -> tuple[int, float, bytes]:
        """The status, the milliseconds to the last byte, and the body. No cache holds a page, so each is made anew."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        began = time.perf_counter()
        connection.request("GET", address, headers={"Cookie": self.cookie, "Accept-Encoding": "gzip"})
        response = connection.getresponse()
        body = response.read()
        elapsed = 1000 * (time.perf_counter() - began)
        connection.close()
        return response.status, elapsed, decompress(body) if response.getheader("Content-Encoding") else body

    def time(self, label: str, turn: int, more: str = "") -> float:
        address = self.addresses[label][turn % len(self.addresses[label])]
        address += f"{'&' if '?' in address else '?'}{more}" if more else ""
        status, elapsed, _ = self.get(address)
        if status not in (200, 302):
            raise RuntimeError(f"{address} answered {status}. Give {label} a query in tests/support/scale/urls.py.")
        return elapsed


def p95(times: Sequence[float]) -> float:
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def time_routes(sites: Sequence[Site], requests: int) -> None:
    """At full size, a tenth and 9 days. Each round asks for every route, so a busy moment spreads over them all."""
    labels = [label for label, addresses in sites[0].addresses.items() if sites[0].get(addresses[0])[0] != 405]
    times = {label: [list[float]() for _ in sites] for label in labels}
    for site, label in product(sites[1:], labels):
        site.time(label, 0)
    for turn, label in product(range(requests), labels):
        for site, own in zip(sites, times[label], strict=True):
            own.append(site.time(label, turn))
    print(f"\n{f'milliseconds, of {requests} requests':64} median    p95   a tenth's    9 days'")
    missed = Counter[str]()
    for label, (large, *smaller) in sorted(times.items(), key=lambda item: -p95(item[1][0])):
        tenth, short = (p95(large) / p95(own) for own in smaller)
        misses = {"time": p95(large) > LIMIT_MS, "tenth": tenth > LIMIT_RATIO, "short": short > LIMIT_RATIO}
        missed.update(misses)
        others = " ".join(f"{p95(own):5.0f} {p95(large) / p95(own):4.1f}x" for own in smaller)
        print(f"{label:64} {median(large):6.0f} {p95(large):6.0f} {others}{'  missed' * any(misses.values())}")
    print(
        f"{len(labels)} addresses: {missed['time']:d} over {LIMIT_MS} ms; over {LIMIT_RATIO} times as slow as at a "
        f"tenth, {missed['tenth']:d}; as with 9 days, {missed['short']:d}"
    )


def time_other_windows(full: Site) -> None:
    """Of each page with a choice of days: the longest window, and a past week, for which no list is kept."""
    week = f"days=7&until={datetime.now(UTC) - timedelta(days=7):%Y-%m-%d}"
    print(f"\n{'other windows at full size, median milliseconds':64} 90 days  a past week")
    for label, addresses in full.addresses.items():
        plain = "?" not in label or label.endswith("}")
        if plain and b'<select name="days">' in full.get(addresses[0])[2]:
            longest, past = (median(full.time(label, 0, q) for _ in range(WINDOW_REQUESTS)) for q in ("days=90", week))
            print(f"{label:64} {longest:7.0f} {past:12.0f}")


def time_in_chromium(site: Site) -> None:
    """From the request until the page has loaded, run its scripts and been painted, with an empty browser cache."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    print()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def load(address: str) -> Any:
            with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
                page = context.new_page()
                assert page.goto(site.url + address).ok
                return page.evaluate(painted)

        for name, address in BROWSED.items():
            times = [load(address) for _ in range(LOADS)]
            flag = "  missed" if max(times) > USABLE_MS else ""
            print(
                f"{name} in Chromium, {LOADS} loads: median {median(times):.0f} ms, slowest {max(times):.0f} ms{flag}"
            )
