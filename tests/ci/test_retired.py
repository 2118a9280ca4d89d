"""Programs that pass the `Window` and `Filters` of version 0.1.0 get what a `Selection` gives."""

import inspect
import tomllib
import warnings
from pkgutil import resolve_name

import pytest

from hud.ci.queries.selections import Selection
from hud.retired import Filters, Window, make_window
from hud.triage.queries.signatures import listed_signatures
from hud.triage.queries.test_catalogue import TestCatalogue
from hud.triage.queries.test_states import failing_tests
from ingest.old_names import TABLE, OldNameWarning
from tests.support.scenes import Scene


def test_every_function_still_has_the_other_parameters_of_the_release():
    for function, old in tomllib.loads(TABLE.read_text())["parameters"].items():
        kept = {*old.split(", "), "selection"} - {"repository", "window", "filters", "gpu"}
        assert kept <= set(inspect.signature(resolve_name(function)).parameters), function


@pytest.mark.django_db
def test_a_window_includes_the_newest_job_and_is_narrowed_by_the_old_arguments():
    scene = Scene()
    scene.trunk("..F")
    selection = scene.selection
    repository = scene.repository
    window = make_window(repository)
    [failing] = failing_tests(selection)

    with warnings.catch_warnings(action="ignore", category=OldNameWarning):
        assert failing_tests(repository, window, gpu=failing.gpu) == [failing]
        assert failing_tests(repository=repository, window=window, gpu="navi31") == []
        assert failing_tests(repository, Window(window.until, window.until))[0].failures == 1
        assert TestCatalogue(repository, window, None, failing.state).page(0, 1) == [failing]
        assert listed_signatures(repository, Filters(window.until)) == listed_signatures(selection)
        assert Selection.over(repository, window) == Selection.filtered(repository, Filters(window.until)) == selection
        assert selection.window == window
