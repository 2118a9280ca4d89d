"""Reads pages as their reader does."""

import html
import re
from collections import deque
from urllib.parse import parse_qsl, unquote

from django.urls import Resolver404, resolve

HEADLINE = re.compile(r'<(h1|p) class="answer">(.*?)</\1>', re.DOTALL)
POSITIONS = ("sort", "line", "page", "open", "first", "last")
"""The endings of parameters of which one value is as good as another."""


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


def choices_in(url):
    """Return what a URL chooses: its path, and each value that it gives to a parameter of its route."""
    path, _, query = url.partition("?")
    try:
        route = resolve(unquote(path)).route
    except Resolver404:
        route = path
    values = parse_qsl(query, keep_blank_values=True)
    chosen = {(route, name, "" if name.endswith(POSITIONS) else value) for name, value in values}
    return {path, *(chosen or [(path, "no parameters")])}


def crawl(client, start):
    """Follow the links from `start`, nearest first: to every path, and with every value of each route's parameters.

    A link that only combines values that have been tried is left out.
    """
    pages = {}
    waiting = deque([start])
    seen = {start}
    tried = set()
    while waiting:
        url = waiting.popleft()
        choices = choices_in(url)
        if not choices <= tried and not url.startswith("/accounts/sign-in"):
            tried |= choices
            pages[url] = response = client.get(url, follow=True)
            if response["Content-Type"].startswith("text/html") and "sort=" not in url:
                path = response.request["PATH_INFO"]
                links = {path + link if link.startswith("?") else link for link in links_in(response.text)} - seen
                seen |= links
                waiting += sorted(links)
    return pages
