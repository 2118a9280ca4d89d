"""The shard planner's form."""

from django import forms

from hud.lanes.queries.planner import MAX_MINUTES, MAX_RUNNERS, MAX_SHARDS, PlannerOptions


class PlannerForm(forms.Form):
    """The planner's options, as they come in the query string."""

    runners = forms.IntegerField(label="Runners", required=False, min_value=0, max_value=MAX_RUNNERS)
    setup_minutes = forms.FloatField(label="Set-up", required=False, min_value=0, max_value=MAX_MINUTES)
    target_minutes = forms.FloatField(label="Finish within", required=False, min_value=1, max_value=MAX_MINUTES)
    shards = forms.IntegerField(label="Shards", required=False, min_value=1, max_value=MAX_SHARDS)

    def options(self) -> PlannerOptions:
        """Return the options that were given. A field with an error is left out."""
        self.full_clean()
        return PlannerOptions(**self.cleaned_data)
