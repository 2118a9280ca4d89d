"""All that triage has concluded, in a form that can be compared."""

from hud.triage.models import FailureVerdict, FileDay, Incident, JobVerdict, MachineFinding


def conclusions():
    def rows(queryset, *left_out):
        return sorted(repr({name: row[name] for name in row.keys() - set(left_out)}) for row in queryset.values())

    incidents = Incident.objects.filter(withdrawn=False)
    return {
        "jobs": rows(JobVerdict.objects),
        "failures": rows(FailureVerdict.objects, "incident_id"),
        "incidents": rows(incidents, "id"),
        "members": sorted(incidents.values_list("problem", "first_seen", "members__job_id")),
        "links": list(FailureVerdict.objects.order_by("pk").values_list("incident__problem", "incident__first_seen")),
        "machines": rows(MachineFinding.objects, "id"),
        "days": sorted((row.day, row.gpu, bytes(row.packed_counts)) for row in FileDay.objects.all()),
    }
