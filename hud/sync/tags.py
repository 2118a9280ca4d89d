"""The state of syncing, which every page of a repository shows."""

from django import template

from hud.sync.queries.status import sync_status

register = template.Library()
register.simple_tag(sync_status)
