"""The history and the timeline of a pool or a host, by its name."""

from collections.abc import Sequence
from dataclasses import replace

from hud.ci.queries.selections import Selection
from hud.fleet.queries.history import History, host_history, on_machine, pool_history
from hud.fleet.queries.host_timelines import Stint, stints
from hud.triage.queries.hosts import HostSummary, host_summaries


def history_of(selection: Selection, subject: str, name: str) -> History:
    """`subject` is `pool` or `host`."""
    if subject == "pool":
        return pool_history(replace(selection, pool=name))
    host = host_named(host_summaries(selection.repository, selection.window), name)
    return host_history(selection, on_machine(selection, name, host))


def timeline_of(selection: Selection, subject: str, name: str, most: int) -> list[Stint]:
    hosts = host_summaries(selection.repository, selection.window)
    if subject == "pool":
        return stints(replace(selection, pool=name), hosts, most=most)
    return stints(selection, hosts, on_machine(selection, name, host_named(hosts, name)), most)


def host_named(hosts: Sequence[HostSummary], name: str) -> HostSummary | None:
    """Any of its GPUs' UUIDs will do."""
    return next((host for host in hosts if name == host.name or name in host.gpu_uuids), None)
