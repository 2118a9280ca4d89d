"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.dashboard.queries.key_figures import JOB_FIGURES

CACHED_FIGURES = [JOB_FIGURES]
