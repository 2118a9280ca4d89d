"""What the features register fits together."""

import tomllib
from pathlib import Path

from django.urls import resolve

import hud
from hud.core import signals
from hud.core.models.work import WorkKind
from hud.features import FEATURES, registered, registered_items
from hud.site.api import api

PACKAGE = Path(hud.__file__).parent
NOT_FEATURES = {"integrations", "management", "migrations", "simulator", "site"}


def test_every_folder_is_a_listed_feature():
    packages = [*PACKAGE.glob("*/__init__.py"), *PACKAGE.glob("integrations/*/__init__.py")]
    names = {".".join(path.parent.relative_to(PACKAGE).parts) for path in packages}
    assert names - NOT_FEATURES == set(FEATURES)


def test_import_linter_enforces_the_order_of_the_list():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())
    layers = [layer.removeprefix("hud.") for layer in project["tool"]["importlinter"]["contracts"][0]["layers"]]
    assert [layer for layer in reversed(layers) if layer in FEATURES] == list(FEATURES)


def test_each_kind_of_work_has_one_handler():
    assert sorted(kind for handlers in registered("tasks", "HANDLERS") for kind in handlers) == sorted(WorkKind)


def test_no_two_entries_share_a_place_in_the_navigation():
    places = [(entry.section, entry.position) for entry in registered_items("navigation", "ENTRIES")]
    assert len(places) == len(set(places))


def test_every_signal_has_a_receiver():
    signals.connect_receivers()
    declared = {name: value for name, value in vars(signals).items() if isinstance(value, signals.FeatureSignal)}
    assert declared
    assert [name for name, signal in declared.items() if not signal.has_listeners()] == []


def test_the_receivers_of_later_features_run_first(sync):
    responses = signals.repository_polled.send(repository=sync())
    features = [receiver.__module__.split(".")[1] for receiver, _ in responses]
    assert features == ["maintenance", "bot", "releases"]


def test_fixed_prefixes_win_over_an_owner_of_the_same_name():
    assert resolve("/hud/example/torch/commit").url_name == "grid"
    assert resolve("/hud/example/job/1").url_name == "grid"
    assert resolve("/repos/example/job/jobs").url_name == "jobs"
    assert resolve("/example/torch/job/-1").url_name == "job"


def test_the_operation_ids_of_the_release_do_not_follow_their_modules():
    paths = api.get_openapi_schema()["paths"]
    assert paths["/api/v1/repos/{owner}/{repo}/jobs"]["get"]["operationId"] == "hud_api_jobs_list_jobs"
