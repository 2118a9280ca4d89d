import pytest

from hud.triage.analysis.incidents import IncidentMember, ProblemKey, incident_title, machine_incident
from tests.triage.analysis.fleets import FULL_DISK, HANG, Fleet
from tests.triage.analysis.stories import hour


@pytest.mark.parametrize(("later", "resolved"), [(None, True), (HANG, False)])
def test_only_passing_jobs_resolve_a_hosts_incident(later, resolved):
    fleet = Fleet().rounds(range(4), "a", {"a": FULL_DISK})
    mentions = [IncidentMember(job, job.at) for job in fleet.jobs]
    fleet.rounds(range(4, 14), "a", {"a": later})

    def between(since, until):
        return [job for job in fleet.jobs if since <= job.at <= until]

    incident = machine_incident(ProblemKey.of_machine("a", False), mentions, "", between, hour(14))
    assert (incident.ending.at is not None) == resolved


def test_a_title_shows_the_earliest_example_of_the_most_common_error():
    first, second, third = Fleet().rounds(range(3), "a", {"a": HANG}).jobs
    mentions = [
        IncidentMember(third, third.at, signature="GPU node-<n> hung", error="GPU node-3 hung"),
        IncidentMember(second, second.at, signature="GPU node-<n> hung", error="GPU node-2 hung\nAborted"),
        IncidentMember(first, first.at, signature="Killed", error="Killed"),
    ]
    assert incident_title("Outage", mentions) == "Outage: GPU node-2 hung"
