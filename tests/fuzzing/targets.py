"""What is fuzzed. A parser may refuse its input with UnreadableError; whatever else it returns must be storable."""

import dataclasses
import io
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import orjson

from ingest.errors import UnreadableError
from ingest.limits import MB, Limits
from ingest.parsers import bot_comments, jenkins_builds
from ingest.parsers.artifact_names import parse_artifact_name
from ingest.parsers.bot_commands import find_command
from ingest.parsers.bundles import read_bundle
from ingest.parsers.conventions import load_conventions
from ingest.parsers.images import parse_tag, read_images
from ingest.parsers.jenkins_names import BuildName, parse_build_url
from ingest.parsers.jenkins_reports import parse_test_reports
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.logs.evidence import merge_evidence
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.passing import read_passing_log
from ingest.parsers.logs.reproducing import safe_reproduce_command
from ingest.parsers.logs.rules import load_rules, preview_rules
from ingest.parsers.pasted_urls import parse_pasted_url
from ingest.parsers.path_filters import filter_excludes, read_path_filter
from ingest.parsers.refs import landed_pull
from ingest.parsers.runners import place_job
from ingest.parsers.text import storable
from ingest.parsers.tickets import ticket_keys
from ingest.parsers.upload_files import is_log
from ingest.parsers.waiver_issues import parse_waivers
from ingest.records.issues import IssueRecord
from tests.fuzzing import seeds, services
from tests.fuzzing.storable import check_storable

LIMITS = Limits(log_bytes=4 * MB, artifact_unpacked_bytes=4 * MB)
CONVENTIONS = load_conventions()


def _text(data):
    """As GitHub's replies reach a parser."""
    return storable(data.decode(errors="replace"))


def _file(name):
    def read(data):
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            is_log(name, Path(file.name))
            bundle = read_bundle(Path(file.name), LIMITS, name=name)[None]
        failures = merge_evidence(explain(io.BytesIO()), bundle.report.errors, []) if bundle.report else None
        return bundle, failures, bundle.usage and bundle.usage.summary()

    return read


def _log(data):
    jenkins_builds.find_agent(data.splitlines())
    failed = explain(io.BytesIO(data), limits=LIMITS)
    commands = [safe_reproduce_command(item.reproduce, item.test, item.excerpt_text) for item in failed.failures]
    return merge_evidence(failed, [], []), commands, read_passing_log(io.BytesIO(data), limits=LIMITS)[0]


def _names(data, conventions=CONVENTIONS):
    name, runner, *labels = [*_text(data).split("\n"), ""]
    job = parse_job_name(name, conventions)
    place = place_job(job, workflow=name, labels=labels, runner_name=runner, runner_group="", conventions=conventions)
    return job, place, parse_artifact_name(name, conventions), parse_build_url(name), parse_pasted_url(name)


def _images(data):
    images = read_images(io.BytesIO(data), CONVENTIONS.images, LIMITS)
    return images, [parse_tag(tag, CONVENTIONS.images) for tag in (_text(data), *(image.tag for image in images))]


def _comments(data):
    text = _text(data)
    title, _, body = text.partition("\n")
    issue = IssueRecord(1, title, body, "author", "MEMBER", [], seeds.START, seeds.START, None)
    told = [read(text, CONVENTIONS.bots) for read in (bot_comments.parse_builds, bot_comments.parse_cherry_picks)]
    told += [read(text) for read in (bot_comments.cherry_picked_shas, landed_pull, ticket_keys)]
    return (
        told,
        bot_comments.source_of_pull(title, body, CONVENTIONS.bots),
        find_command(text, "gpu-hud"),
        parse_waivers(issue),
    )


def _jenkins(data):
    with suppress(orjson.JSONDecodeError):
        reply = orjson.loads(data)
        if isinstance(reply, dict):
            name = BuildName(("folder", "main"), 1)
            build = jenkins_builds.parse_build(reply, name, "example/torch", of_branch=True, any_remote=False)
            stages = jenkins_builds.parse_stages(reply)
            return build, stages, jenkins_builds.parse_listing(reply), parse_test_reports(reply, LIMITS)
    return None


def _settings(data):
    """A workflow's path filter, and an operator's log rules."""
    filter_excludes(patterns := read_path_filter(data) or [], ["docs/index.md", "torch/nn.py"])
    with suppress(UnreadableError):
        explain(io.BytesIO(seeds.SHORT_LOG), rules=load_rules(_text(data)))
        preview_rules(io.BytesIO(seeds.SHORT_LOG), _text(data))
    return patterns


def _conventions(data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        conventions = load_conventions.__wrapped__(Path(file.name))
    return [_names(name, conventions) for name in seeds.names()[:2]]


@dataclasses.dataclass(frozen=True)
class Target:
    parse: Callable
    seeds: Callable
    tests: tuple[str, ...]
    """Patterns of test modules, whose strings are spliced into the input."""

    def run(self, data):
        with suppress(UnreadableError):
            check_storable(self.parse(data))


TARGETS = {
    "junit": Target(_file("report.xml"), seeds.reports, ("ingest/parsers/test_junit*", "ingest/parsers/test_xml*")),
    "logs": Target(_log, seeds.logs, ("ingest/logs/*",)),
    "usage": Target(_file("usage_log.txt"), seeds.usage_logs, ("ingest/parsers/test_usage*",)),
    "zips": Target(_file("reports.zip"), seeds.zips, ("ingest/parsers/test_bundles*",)),
    "github": Target(services.github_reply, seeds.github_replies, ("ingest/sources/test_github*",)),
    "webhooks": Target(services.webhook, seeds.webhooks, ("sync/webhooks/test_*",)),
    "s3": Target(services.s3_listing, seeds.s3_listings, ("ingest/parsers/test_xml*",)),
    "jenkins": Target(_jenkins, seeds.jenkins_replies, ("integrations/test_jenkins*",)),
    "names": Target(_names, seeds.names, ("ingest/parsers/test_*names*", "ingest/parsers/test_runners*")),
    "comments": Target(_comments, seeds.comments, ("releases/test_*", "bot/test_commands*", "**/test_issues*")),
    "images": Target(_images, seeds.image_logs, ("nightlies/test_tags*",)),
    "settings": Target(_settings, seeds.settings, ("ingest/logs/test_rules*",)),
    "conventions": Target(_conventions, seeds.conventions, ("ingest/parsers/test_conventions*",)),
}
