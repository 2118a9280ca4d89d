"""Lists the features, and finds what each of them registers.

A feature registers by having one of these modules, with any of these names in it:

    urls.py        site_pages, account_pages, repository_pages, github_like_pages, api_routers
    tasks.py       HANDLERS, ON_WAKE, HOURLY, CACHED_FIGURES
    navigation.py  ENTRIES, CONTENTS
    receivers.py   functions decorated with `@receiver`
    tags.py        `register`, whose tags and filters every template has
    models.py      models
"""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

FEATURES = (
    "core",
    "github",
    "accounts",
    "ci",
    "ui",
    "sync",
    "integrations.jenkins",
    "integrations.uploads",
    "owners",
    "triage",
    "usage",
    "lanes",
    "fleet",
    "parity",
    "releases",
    "nightlies",
    "bot",
    "bisection",
    "maintenance",
    "mail",
    "dashboard",
    "ops",
)
"""A feature imports only those before it, and notifies those after it by a signal. import-linter checks the order."""


def modules_of(part: str) -> list[str]:
    """Return the dotted name of this part, such as `urls`, in each feature that has it."""
    names = (f"hud.{feature}.{part}" for feature in FEATURES)
    return [name for name in names if find_spec(name)]


def registered(part: str, name: str) -> Iterator[Any]:
    """Yield the value of `name` from each feature's `part` that defines it, in the order of the features."""
    for module in map(import_module, modules_of(part)):
        if hasattr(module, name):
            yield getattr(module, name)


def registered_items(part: str, name: str) -> list[Any]:
    """Join the lists that the features define as `name` in their `part`."""
    return [item for items in registered(part, name) for item in items]


def tag_modules() -> list[str]:
    """Return the name of every module of template tags, without importing any."""
    names = []
    for name in modules_of("tags"):
        spec = find_spec(name)
        if spec and spec.submodule_search_locations:
            names += [module.name for module in iter_modules(spec.submodule_search_locations, f"{name}.")]
        else:
            names.append(name)
    return names
