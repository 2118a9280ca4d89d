"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.github.services import client

HOURLY = [client.delete_expired_responses]
