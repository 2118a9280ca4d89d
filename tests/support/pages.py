"""Reads pages as their reader does."""

import html
import re

HEADLINE = re.compile(r'<(h1|p) class="answer">(.*?)</\1>', re.DOTALL)


def text_of(response):
    assert response.status_code == 200
    return _text(response.text)


def headline_of(response):
    assert response.status_code == 200
    return _text(HEADLINE.search(response.text)[2])


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def links_in(markup):
    return {html.unescape(href).partition("#")[0] for href in re.findall(r'<a [^>]*href="([/?][^"]*)"', markup)}


def crawl(client, start):
    """Every page that can be reached from `start`. Of URLs that differ only in sorting or line, one is taken."""
    pages = {}
    waiting = [start]
    seen = set()
    while waiting:
        url = waiting.pop()
        kind = re.sub(r"(sort|line|page|open|first|last)=[^&]*", r"\1", url)
        kind = kind.partition("?")[0], frozenset(kind.partition("?")[2].split("&"))
        if kind not in seen and not url.startswith("/accounts/sign-in"):
            seen.add(kind)
            pages[url] = response = client.get(url, follow=True)
            if response["Content-Type"].startswith("text/html") and "sort=" not in url:
                path = response.request["PATH_INFO"]
                waiting += [path + link if link.startswith("?") else link for link in sorted(links_in(response.text))]
    return pages
