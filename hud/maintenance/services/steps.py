"""Carries out the steps of a drain, by runner labels or by the operator's webhook. Each is safe to repeat."""

import functools

from django.db import transaction
from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.services.action_log import finish_actions
from hud.core.analysis.formatting import count_text
from hud.core.models import Work
from hud.core.services.encryption import WrongKeyError, decrypt
from hud.github.services.budget import budget_of
from hud.github.services.client import github_for
from hud.github.services.pacing import paced_write
from hud.maintenance import queries
from hud.maintenance.analysis import burn_in_label
from hud.maintenance.services.burn_in_runs import request_burn_in_runs
from hud.triage.models import Activity, Change, Drain
from hud.triage.services.changes import request_triage
from hud.triage.services.incident_actions import record_activity
from ingest.sources.delivery import DeliveryError, RefusedError
from ingest.sources.errors import SourceError, TemporaryError
from ingest.sources.github_runners import GitHubRunners
from ingest.sources.outgoing_webhooks import post_json

Kind = BotAction.Kind
State = BotAction.State
REFUSED_STATUSES = (403, 404, 410, 422)
FIELD_PREFIXES = {Kind.DRAIN_HOST: "drained", Kind.BURN_IN_HOST: "burn_in", Kind.RETURN_HOST: "returned"}
WEBHOOK_ACTIONS = {Kind.DRAIN_HOST: "drain", Kind.BURN_IN_HOST: "burn_in", Kind.RETURN_HOST: "return"}
ACTIVITY_TEXTS = {Kind.DRAIN_HOST: "drained", Kind.BURN_IN_HOST: "started a burn-in of", Kind.RETURN_HOST: "returned"}


def carry_out_steps(work: Work) -> None:
    """Carry out the waiting step of the drain whose id is `work.key`, and log its outcome."""
    drain = Drain.objects.filter(pk=work.key, returned_at=None).first()
    action = drain and queries.host_actions(work.repository, drain.host).filter(state=State.WAITING).first()
    if not drain or not action:
        return
    try:
        outcome = _relabel(drain, action) if drain.method == Drain.Method.LABELS else _call_webhook(drain, action)
    except ValueError as error:
        finish_actions([action], State.DROPPED, str(error))
    except TemporaryError as error:
        BotAction.objects.filter(pk=action.pk, state=State.WAITING).update(outcome=f"Last try: {error}.")
        raise
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        finish_actions([action], State.DROPPED, f"{error}.")
    else:
        record_step(drain, action, outcome)


@transaction.atomic
def record_step(drain: Drain, action: BotAction, outcome: str) -> None:
    """Store that a step has taken effect: on the drain, in the log, and on the host's incident."""
    kind = Kind(action.kind)
    changes = {f"{FIELD_PREFIXES[kind]}_at": timezone.now(), f"{FIELD_PREFIXES[kind]}_by": action.actor}
    Drain.objects.filter(pk=drain.pk).update(dispatch_problem="", **changes)
    drain.refresh_from_db()
    finish_actions([action], State.DONE, outcome)
    incident = queries.host_incident(drain)
    if incident:
        text = f"{ACTIVITY_TEXTS[kind]} {drain.host}"
        record_activity(drain.repository_id, action.actor, Activity.Action.HOST, text, incident=incident)
    request_burn_in_runs(drain.repository)
    regroup_incident(drain)


def regroup_incident(drain: Drain) -> None:
    """Have triage work out again whether the host's incident is resolved."""
    incident = queries.host_incident(drain)
    if incident:
        repository = drain.repository
        Change.objects.create(
            repository=repository, kind=Change.Kind.PROBLEM, key=incident.problem, at=incident.problem_until
        )
        request_triage(repository)


def _relabel(drain: Drain, action: BotAction) -> str:
    """Give the host's runners the labels of this step, and return the outcome for the log.

    A return is allowed even after draining was switched off, since it only undoes our own change.
    """
    repository = drain.repository
    returning = action.kind == Kind.RETURN_HOST
    if not returning and not queries.drain_settings(repository).removes_labels:
        raise ValueError("Removing runner labels was switched off.")
    client = GitHubRunners(github_for(repository), functools.partial(paced_write, budget_of(repository.installation)))
    names = list(dict.fromkeys([*drain.runner_labels, *(() if returning else queries.runner_names(drain))]))
    runners = client.find(names)
    if names and not runners:
        raise ValueError(f"The token can see no runner named {' or '.join(names)}.")
    label = burn_in_label(drain.host)
    kept = {}
    for runner in runners:
        # Labels that a runner has gained meanwhile, as by being registered again, are kept too.
        known = dict.fromkeys([*drain.runner_labels.get(runner.name, ()), *runner.custom_labels])
        kept[runner.name] = [name for name in known if name != label]
    if not returning and not any(kept.values()):
        raise ValueError(
            "The host's runners have no custom label to remove, so they would still take jobs. Use the webhook."
        )
    drain.runner_labels |= kept
    drain.save(update_fields=["runner_labels"])
    for runner in runners:
        wanted = {Kind.DRAIN_HOST: [], Kind.BURN_IN_HOST: [label]}.get(Kind(action.kind), kept[runner.name])
        if runner.custom_labels != wanted:
            client.set_labels(runner, wanted)
    labels = ", ".join(dict.fromkeys(name for names in kept.values() for name in names))
    on_runners = count_text(len(runners), "runner")
    if action.kind == Kind.DRAIN_HOST:
        return f"Removed {labels} from {on_runners}."
    if action.kind == Kind.BURN_IN_HOST:
        return f"Labelled {on_runners} {label}."
    gone = "".join(f" {name} is no longer registered." for name in names if name not in kept)
    return (f"Restored {labels} on {on_runners}." if runners else "No label was changed.") + gone


def _call_webhook(drain: Drain, action: BotAction) -> str:
    """Post the step to the operator's webhook. A repeat has the same `id`."""
    encrypted_url = queries.drain_settings(drain.repository).encrypted_webhook_url
    if not encrypted_url:
        raise ValueError("The webhook was removed.")
    payload = {
        "id": action.pk,
        "action": WEBHOOK_ACTIONS[Kind(action.kind)],
        "repository": drain.repository.full_name,
        "host": drain.host,
        "node": drain.node,
        "gpu_uuids": drain.gpu_uuids,
        "pool": drain.pool,
        "tests": drain.tests,
        "actor": action.actor,
        "reason": action.reason,
    }
    try:
        post_json(decrypt(encrypted_url), payload)
    except WrongKeyError:
        raise ValueError("The webhook was stored under another HUD_SECRET_KEY. Enter it again.") from None
    except RefusedError as error:
        raise ValueError(f"Refused: {error}.") from None
    except DeliveryError as error:
        raise TemporaryError(str(error)) from None
    return "The webhook accepted the request."
