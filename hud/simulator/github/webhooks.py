"""The webhooks that GitHub would send about a world, as of the server's clock."""

import hashlib
import hmac
import uuid
from dataclasses import dataclass

from hud.simulator.entities import Issue, Job, Pull, Run
from hud.simulator.github.action_payloads import job_json, run_json, workflow_json
from hud.simulator.github.calls import Call, Json, json_reply
from hud.simulator.github.payloads import issue_json, pull_json, repository_json, user_json
from hud.simulator.github.server import LocalGitHub


@dataclass(frozen=True, slots=True)
class Webhook:
    """One webhook: the name of its event, and its JSON body."""

    event: str
    body: bytes

    def headers(self, secret: str) -> dict[str, str]:
        """Return the headers of a new delivery, signed with `secret`."""
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), self.body, hashlib.sha256).hexdigest(),
        }


class Webhooks:
    """Builds webhooks about the world of a local GitHub. It does not send them."""

    def __init__(self, github: LocalGitHub) -> None:
        self._github = github

    def job(self, job: Job) -> Webhook:
        """Return the `workflow_job` webhook for a job's current status."""
        item = job_json(self._call(), job)
        return self.other("workflow_job", action=item["status"], workflow_job=item)

    def run(self, run: Run) -> Webhook:
        """Return the `workflow_run` webhook for a run's current status."""
        item = run_json(self._call(), run)
        workflow = workflow_json(self._call(), run.workflow)
        action = "requested" if item["status"] == "queued" else item["status"]
        return self.other("workflow_run", action=action, workflow_run=item, workflow=workflow)

    def pull(self, pull: Pull, action: str = "synchronize") -> Webhook:
        """Return a `pull_request` webhook."""
        return self.other("pull_request", action=action, number=pull.number, pull_request=pull_json(self._call(), pull))

    def issue(self, issue: Issue, action: str = "opened") -> Webhook:
        """Return an `issues` webhook."""
        return self.other("issues", action=action, issue=issue_json(self._call(), issue))

    def comment(self, issue: Issue, comment: Json, action: str = "created") -> Webhook:
        """Return an `issue_comment` webhook."""
        return self.other("issue_comment", action=action, issue=issue_json(self._call(), issue), comment=comment)

    def other(self, event: str, **fields: object) -> Webhook:
        """Return a webhook of any event, with `fields` beside the repository and the sender."""
        payload = {"repository": repository_json(self._call()), "sender": user_json("sim-operator"), **fields}
        return Webhook(event, json_reply(payload).body)

    def _call(self) -> Call:
        github = self._github
        return Call(github.world, github.quirks, github.clock(), github.url, github.s3_url, "", {}, True)
