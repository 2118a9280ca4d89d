"""The URLs of this feature's API routes. `hud.site.urls` gives each list its prefix."""

from hud.owners import api

api_routers = [api.router]
