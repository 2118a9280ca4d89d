"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.triage.api import errors, incident_changes, overrules
from hud.triage.api import green as green_api
from hud.triage.api import incidents as incidents_api
from hud.triage.api import tests as tests_api
from hud.triage.api import waivers as waivers_api
from hud.triage.views import decisions, failures, incidents, tests, track_record, waivers

repository_pages = [
    path("incidents", incidents.incidents_page, name="incidents"),
    path("incidents/<int:incident_id>", incidents.incident_page, name="incident"),
    path("incidents/<int:incident_id>/change", decisions.change_incident, name="change-incident"),
    path("incidents/<int:incident_id>/note", decisions.change_note, name="change-note"),
    path("overrule/<id:job_id>", decisions.change_verdict, name="overrule"),
    path("incidents/<int:incident_id>/quarantine", waivers.quarantine_view, name="quarantine"),
    path("waivers", waivers.waivers_page, name="waivers"),
    path("waivers/<int:waiver_id>/renew", waivers.renew_waiver_view, name="renew-waiver"),
    path("waivers/<int:waiver_id>/end", waivers.end_waiver_view, name="end-waiver"),
    path("track-record", track_record.track_record_page, name="track-record"),
    path("failures", failures.failures_page, name="failures"),
    path("failures/<slug:digest>", failures.failure_page, name="failure"),
    path("flaky", tests.flaky_page, name="flaky"),
    path("flaky.csv", tests.flaky_csv, name="flaky-csv"),
    path("disabled", tests.disabled_page, name="disabled"),
    path("stopped", tests.stopped_page, name="stopped"),
    path("test", tests.test_page, name="test"),
]
api_routers = [
    tests_api.router,
    incidents_api.router,
    incident_changes.router,
    overrules.router,
    waivers_api.router,
    errors.router,
    green_api.router,
]
