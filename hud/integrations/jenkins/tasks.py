"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.integrations.jenkins.services import builds, polling

HANDLERS = {
    WorkKind.JENKINS: polling.list_builds,
    WorkKind.JENKINS_BUILD: builds.read_build,
}
