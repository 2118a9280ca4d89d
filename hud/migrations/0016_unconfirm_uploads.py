"""Takes back "Confirmed" in repositories without GitHub, whose commits were stored without their parents."""

from typing import Any

from django.db import migrations


def unconfirm(apps: Any, schema_editor: Any) -> None:
    """Say of each such regression that commits may lie between its last pass and its first failure."""
    incidents = apps.get_model("hud", "Incident").objects.filter(repository__local=True, kind="regression")
    for incident in incidents.exclude(last_good_sha=""):
        if incident.suspects:
            _, _, impact = incident.reason.partition("; ")
            incident.reason = (
                f"It passed at {incident.last_good_sha[:7]} and failed at {incident.first_bad_sha[:7]}, "
                f"and commits that were never reported may lie between; {impact}"
            )
            incident.confirmed = False
            incident.suspects_incomplete = True
            incident.save(update_fields=["reason", "confirmed", "suspects_incomplete"])


class Migration(migrations.Migration):
    dependencies = [("hud", "0015_triage_scope")]

    operations = [migrations.RunPython(unconfirm, migrations.RunPython.noop)]
