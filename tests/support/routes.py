"""Every route of the site, from the URL conf, so that a new one is tested without being listed."""

import re
from typing import NamedTuple
from urllib.parse import quote

from django.urls import get_resolver

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


class Route(NamedTuple):
    pattern: str
    name: str | None

    @property
    def parameters(self):
        return PARAMETER.findall(self.pattern)

    def path(self, values):
        return "/" + PARAMETER.sub(lambda match: quote(str(values[match[1]])), self.pattern)


def routes(patterns=None, prefix=""):
    by_pattern = {}
    for item in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(item.pattern)
        nested = routes(item.url_patterns, pattern) if hasattr(item, "url_patterns") else [Route(pattern, item.name)]
        by_pattern |= {route.pattern: route for route in nested}
    return list(by_pattern.values())
