"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.releases.services import backports, branches, comments, mentions

HANDLERS = {
    WorkKind.COMMENTS: comments.read_comments,
    WorkKind.MENTIONED: mentions.read_mentioned,
    WorkKind.BACKPORTS: backports.find_backports,
    WorkKind.BRANCHES: branches.compare_branches,
}
