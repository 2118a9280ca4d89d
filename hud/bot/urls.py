"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.bot.api import commands as command_routes
from hud.bot.api import dr_ci, writes
from hud.bot.api import incident_issues as incident_issues_api
from hud.bot.views import actions, commands, incident_issues, settings

repository_pages = [
    path("bot", actions.bot_log_page, name="bot-log"),
    path("bot/settings", settings.bot_settings_page, name="bot-settings"),
    path("bot/comment/<int:number>", actions.post_comment, name="post-comment"),
    path("bot/rerun-excused/<int:number>", actions.rerun_excused, name="rerun-excused"),
    path("bot/rerun/<id:job_id>", actions.rerun_job, name="rerun-job"),
    path("bot/cancel", actions.cancel, name="cancel-write"),
    path("bot/issue", actions.change_issue, name="change-issue"),
    path("incidents/<int:incident_id>/issue", incident_issues.change_incident_issue, name="change-incident-issue"),
    path("bot/merge/<int:number>", commands.give_command, {"word": "merge"}, name="merge-pull"),
    path("bot/cancel-merge/<int:number>", commands.give_command, {"word": "cancel"}, name="cancel-merge"),
    path("bot/rebase/<int:number>", commands.give_command, {"word": "rebase"}, name="rebase-pull"),
    path("bot/cherry-pick/<int:number>", commands.give_command, {"word": "cherry-pick"}, name="cherry-pick-pull"),
    path("bot/cherry-pick", commands.give_command, {"word": "cherry-pick"}, name="cherry-pick-commit"),
    path("bot/revert/<int:number>", commands.give_command, {"word": "revert"}, name="revert-pull"),
    path("bot/revert", commands.give_command, {"word": "revert"}, name="revert-commit"),
]
api_routers = [incident_issues_api.router, writes.router, command_routes.router, dr_ci.router]
