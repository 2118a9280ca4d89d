"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.lanes.api import lanes as lanes_api
from hud.lanes.api import shards as shards_api
from hud.lanes.views import lanes, planner, runs

repository_pages = [
    path("lanes", lanes.lanes_page, name="lanes"),
    path("lanes/<slug:name>.csv", lanes.lanes_csv, name="lanes-csv"),
    path("lane", lanes.lane_page, name="lane"),
    path("lane/<slug:name>.csv", lanes.lane_csv, name="lane-csv"),
    path("planner", planner.planner_page, name="planner"),
    path("planner/<slug:name>.csv", planner.planner_csv, name="planner-csv"),
]
github_like_pages = [
    path("run/<id:run_id>", runs.run_page, name="run"),
    path("run/<id:run_id>/shards.csv", runs.shards_csv, name="shards-csv"),
]
api_routers = [lanes_api.router, shards_api.router]
