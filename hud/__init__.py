"""GPU HUD's Django project, with a package for each feature. `hud.features` lists them."""

# It keeps the old dotted names of both packages working.
import ingest  # noqa: F401
