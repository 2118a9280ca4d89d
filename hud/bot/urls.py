"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.bot import api
from hud.bot.views import actions, settings

repository_pages = [
    path("bot", actions.bot_log_page, name="bot-log"),
    path("bot/settings", settings.bot_settings_page, name="bot-settings"),
    path("bot/comment/<int:number>", actions.post_comment, name="post-comment"),
    path("bot/rerun-excused/<int:number>", actions.rerun_excused, name="rerun-excused"),
    path("bot/rerun/<id:job_id>", actions.rerun_job, name="rerun-job"),
    path("bot/cancel", actions.cancel, name="cancel-write"),
    path("bot/issue", actions.change_issue, name="change-issue"),
]
api_routers = [api.router]
