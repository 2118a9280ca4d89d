"""Reads a job's lane, shard and flags from its name."""

import re
from dataclasses import dataclass, field

from ingest.parsers.conventions import Conventions, JobConventions
from ingest.parsers.text import storable
from ingest.records.names import JobName, JobRole

MAX_NAME_LENGTH = 1000
CUT_MARK = "..."
# GitHub cuts a long generated name, which leaves its bracket open.
POSITIONAL_SHARD = re.compile(
    r"(?P<head>.+) \((?P<config>[^,()]+), (?P<shard>[0-9]{1,4}),"
    r"(?: (?P<num_shards>[0-9]{1,4})(?=[,)])(?:,(?P<extras>[^()]*?))?| ?[0-9]*(?=\.))(?P<end>\)|\.\.\.)"
)
SPELLED_SHARD = re.compile(
    r"(?<![a-z])shard[ _:#=-]*(?P<shard>[0-9]{1,4})(?:(?: ?/ ?|[ _-]of[ _-])(?P<num_shards>[0-9]{1,4}))?(?![\w.])",
    re.IGNORECASE,
)
FRACTION_SHARD = re.compile(r"(?<=[(\[ ])(?P<shard>[0-9]{1,3})(?:/| of )(?P<num_shards>[0-9]{1,3})(?=[,)\]]|$)")
BRACKETS = re.compile(r" ?\((?P<values>[^()]*)(?P<end>\)|$)")
# A matrix job that was skipped keeps its expressions.
EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
SERIAL_NUMBER = re.compile(
    r"(?P<word>(?:(?<![a-z])(?:pr|pull request|issue|attempt)[ _-]?|#))[0-9]+(?![.\d])"
    r"|(?<![a-z\d])[0-9a-f]{40}(?![a-z\d])|[0-9]{8,}",
    re.IGNORECASE,
)


@dataclass
class _Flags:
    """The matrix values that do not belong in the prefix."""

    rules: JobConventions
    mode: str = ""
    unstable: bool | None = False
    owners: list[str] = field(default_factory=list)
    pool: str | None = None

    def take(self, value: str) -> bool:
        """Record a matrix value if it is a mode, an unstable flag or an owner, and return whether it was."""
        if value in self.rules.modes:
            self.mode = value
        elif value in self.rules.unstable_flags:
            self.unstable = True
        elif value.startswith(self.rules.owner_prefixes):
            self.owners.append(value)
        else:
            return False
        return True

    def take_cut(self, start: str) -> None:
        """Record the flag that a cut-off last value starts, if only one flag begins that way."""
        known = (*self.rules.modes, *self.rules.unstable_flags, *self.rules.owner_prefixes)
        candidates = {word for word in known if word.startswith(start)}
        if len(candidates) == 1:
            word = candidates.pop()
            if word not in self.rules.owner_prefixes:
                self.take(word)
        # What was cut off may have been an unstable flag.
        self.unstable = self.unstable or None

    def job(self, prefix: str, role: JobRole, config: str | None, shard: int | None, num_shards: int | None) -> JobName:
        """Return the parsed name with these flags. Serial numbers in the prefix become `N`, to keep one lane."""
        if role is JobRole.IMAGE_PULL:
            config = None
            shard = None
            num_shards = None
        prefix = SERIAL_NUMBER.sub(lambda match: f"{match['word'] or ''}N", prefix)
        owners = tuple(self.owners)
        return JobName(prefix, role, config, shard, num_shards, self.mode, self.unstable, owners, self.pool)


def parse_job_name(name: str, conventions: Conventions) -> JobName:
    """Split a job's name into its lane, shard and flags.

    Never raises: a name of no known form is its own prefix.
    """
    name = " ".join(storable(name[:MAX_NAME_LENGTH]).split())
    return _positional(name, conventions) or _plain(name, conventions)


def _positional(name: str, conventions: Conventions) -> JobName | None:
    """Parse a name like `caller / test (config, shard, count, runner label, flags...)`, or return None."""
    match = POSITIONAL_SHARD.fullmatch(name)
    if not match:
        return None
    head = match["head"]
    shard = int(match["shard"])
    num_shards = int(match["num_shards"]) if match["num_shards"] else None
    extras = [value.strip() for value in (match["extras"] or "").split(",")]
    role = _role(head, conventions.jobs)
    # Two numbers in an ordinary matrix are more often versions.
    convincing = " / " in head or role is JobRole.TEST or conventions.runners.fleet_labels.search(extras[0])
    in_range = shard >= 1 and (num_shards is None or shard <= num_shards)
    if not convincing or not in_range:
        return None
    flags = _Flags(conventions.jobs)
    if match["end"] != ")":
        start = extras.pop()
        flags.take_cut(start if extras else "")
    variant = [value for value in extras if value and not flags.take(value)]
    if variant and variant[0] == extras[0]:
        flags.pool = variant.pop(0)
    prefix = head + _bracketed(variant)
    return flags.job(prefix, role or JobRole.TEST, match["config"], shard, num_shards)


def _plain(name: str, conventions: Conventions) -> JobName:
    """Parse any other name, moving its shard, flags and runner label out of the prefix."""
    flags = _Flags(conventions.jobs)
    runners = conventions.runners

    def without_flags(brackets: re.Match[str]) -> str:
        cut = not brackets["end"]
        if cut and not brackets["values"].endswith(CUT_MARK):
            return brackets[0]
        values = [value.strip() for value in brackets["values"].split(",")]
        start = values.pop().removesuffix(CUT_MARK) if cut else ""
        kept = []
        for value in values:
            if runners.fleet_labels.search(value):
                flags.pool = value
            elif value and not flags.take(value) and not EXPRESSION.search(value):
                kept.append(value)
                if flags.pool is None and runners.system_labels.search(value):
                    flags.pool = value
        if cut:
            flags.unstable = flags.unstable or None
            # Unless it is a runner label, the cut-off value may be all that distinguishes two variants.
            if start and not runners.fleet_labels.search(start):
                kept.append(start + CUT_MARK)
        return _bracketed(kept)

    rest, shard, num_shards = _without_shard(name)
    prefix = " ".join(BRACKETS.sub(without_flags, rest).split()) or name
    configured = conventions.jobs.configs.search(name)
    role = _role(prefix, conventions.jobs) or (JobRole.OTHER if shard is None else JobRole.TEST)
    return flags.job(prefix, role, configured["config"] if configured else None, shard, num_shards)


def _without_shard(name: str) -> tuple[str, int | None, int | None]:
    """Return the name without a shard like `shard 1/4` or `1 of 4`, then the shard and the number of shards."""
    match = SPELLED_SHARD.search(name) or FRACTION_SHARD.search(name)
    if not match:
        return name, None, None
    shard = int(match["shard"])
    num_shards = int(match["num_shards"]) if match["num_shards"] else None
    if num_shards is not None and (shard > num_shards or num_shards == 0):
        return name, None, None
    before = name[: match.start()].rstrip(" -_:|")
    after = name[match.end() :]
    return (before + after).replace("[]", "").strip(" -_:|/,"), shard, num_shards


def _bracketed(values: list[str]) -> str:
    return f" ({', '.join(values)})" if values else ""


def _role(prefix: str, rules: JobConventions) -> JobRole | None:
    """Return the role that a job's name implies, or None if no pattern matches."""
    if rules.image_pull.search(prefix):
        return JobRole.IMAGE_PULL
    last_part = BRACKETS.sub("", prefix).rpartition(" / ")[2]
    roles = (
        (rules.other, JobRole.OTHER),
        (rules.lint, JobRole.LINT),
        (rules.test, JobRole.TEST),
        (rules.build, JobRole.BUILD),
    )
    return next((role for patterns, role in roles if patterns.search(last_part)), None)
