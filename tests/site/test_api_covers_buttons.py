"""Whatever a triager's button does, a token can do through a route that the OpenAPI schema describes."""

import inspect
import re

from django.urls import get_resolver

from hud.accounts.queries import may_triage, may_write_to_github
from hud.site.api import api

PREFIX = "/api/v1/repos/{owner}/{repo}/"
SCHEMES = {may_triage: "TriageToken", may_write_to_github: "GitHubWritingToken"}
# A button is listed here unless its API route has the same `url_name`.
ROUTES = {
    "change-incident": ["patch incidents/{incident_id}"],
    "change-note": [f"{method} incidents/{{incident_id}}/notes/{{note_id}}" for method in ("patch", "delete")],
    "quarantine": ["post incidents/{incident_id}/quarantine"],
    "overrule": ["put jobs/{job_id}/overrule", "delete jobs/{job_id}/overrule"],
    "renew-waiver": ["patch waivers/{waiver_id}"],
    "end-waiver": ["delete waivers/{waiver_id}"],
    "post-comment": ["post pulls/{number}/comment"],
    "rerun-excused": ["post pulls/{number}/rerun"],
    "rerun-job": ["post jobs/{job_id}/rerun"],
    "change-issue": ["post tests/issue", "delete tests/issue"],
    "cancel-write": ["delete bot/waiting"],
}


def patterns(items):
    for item in items:
        yield from patterns(item.url_patterns) if hasattr(item, "url_patterns") else [item]


def right_of(view):
    """The right that `@requires` guards a view with, under any other decorators."""
    while inspect.isfunction(view):
        right = inspect.getclosurevars(view).nonlocals.get("right")
        if right:
            return right
        view = getattr(view, "__wrapped__", None)
    return None


def changing_operations():
    """The token scheme of each operation that is not a GET, by `method path`."""
    return {
        f"{method} {path.removeprefix(PREFIX)}": [name for scheme in operation.get("security", ()) for name in scheme]
        for path, operations in api.get_openapi_schema()["paths"].items()
        for method, operation in operations.items()
        if method != "get"
    }


def test_every_triage_button_has_a_route_that_needs_the_same_right():
    operations = changing_operations()
    api_paths = {
        item.name: re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(item.pattern)).partition("{repo}/")[2]
        for item in patterns(api.urls[0])
    }
    buttons = {item.name: right_of(item.callback) for item in patterns(get_resolver().url_patterns)}
    buttons = {name: SCHEMES[right] for name, right in buttons.items() if right in SCHEMES}
    assert buttons.keys() >= ROUTES.keys()
    missing = []
    # The page of waivers takes its own form.
    for name, scheme in (buttons | {"waivers": "TriageToken"}).items():
        same_name = [route for route in operations if route.partition(" ")[2] == api_paths.get(name)]
        routes = (ROUTES | {"waivers": ["post waivers"]}).get(name, same_name)
        if not routes or any(operations.get(route) != [scheme] for route in routes):
            missing.append(name)
    assert missing == []


def test_no_route_changes_anything_without_a_token():
    assert [route for route, schemes in changing_operations().items() if not schemes] == []
