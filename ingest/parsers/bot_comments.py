"""Reads what bots write: Jenkins's results, cherry-picks, and the marks that a backport carries."""

import re

from ingest.parsers.conventions import BotConventions
from ingest.parsers.numbers import small_number
from ingest.records.comments import BackportState, CherryPickSource, ReportedBuild, ReportedCherryPick

MAX_TEXT_LENGTH = 65_536
MAX_WORD_LENGTH = 500
MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\(<?((?:[^\s()<>]|\([^\s()]*\)){1,2000})>?\)")
ANY_LINK = re.compile(rf"{MARKDOWN_LINK.pattern}|(https?://[^\s<>]{{1,2000}})")
LABEL_BEFORE = re.compile(r"(?:^|\n)([\w ]{1,40}): *<?\Z")
QUOTED = re.compile(r"^ {0,3}```.*?(?:^ {0,3}```|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL)
"""A fenced log excerpt holds whatever the pull request's code printed, and a quotation is someone else's words."""
ESCAPED = re.compile(r"\\([_#.-])")
WHOLE_SHA = re.compile("[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
PICKED_TRAILER = re.compile(r"cherry[ -]picked from (?:commit )?([0-9a-f]{7,64})\b", re.IGNORECASE)


def parse_builds(body: str, wording: BotConventions) -> list[ReportedBuild]:
    """Each with the links that follow it."""
    sections: list[tuple[str, str, list[str]]] = []
    for line in _unquoted_text(body).splitlines():
        for match in wording.builds.every_match(_plain(line)):
            if match["result"] and WHOLE_SHA.fullmatch(match["sha"] or ""):
                sections.append((match["sha"].lower(), match["result"].upper(), []))
        if sections:
            sections[-1][2].append(line)
    return [ReportedBuild(sha, result, _links("\n".join(lines), sha)) for sha, result, lines in sections]


def parse_cherry_picks(body: str, wording: BotConventions) -> list[ReportedCherryPick]:
    text = _plain(_unquoted_text(body))
    picks = []
    for state, patterns in ((BackportState.OPEN, wording.picks), (BackportState.NOT_NEEDED, wording.needless_picks)):
        for match in patterns.every_match(text):
            told = match.groupdict()
            made = wording.branches.fullmatch(told.get("branch") or "")
            target = told.get("target") or (made and made.groupdict().get("target"))
            if target:
                own_state = BackportState.CONFLICT if told.get("conflict") else state
                picks.append(ReportedCherryPick(target, own_state, small_number(told.get("pull"))))
    return picks


def source_of_pull(head_branch: str, body: str, wording: BotConventions) -> CherryPickSource | None:
    """By the name of its branch, or else its description."""
    match = wording.branches.fullmatch(head_branch)
    match = match or wording.descriptions.search(MARKDOWN_LINK.sub(r"\2", body[:MAX_TEXT_LENGTH]))
    if match and (number := small_number(match["source"])):
        return CherryPickSource(match.groupdict().get("repository") or "", number)
    return None


def cherry_picked_shas(text: str) -> list[str]:
    """The commits that `git cherry-pick -x` names. A squashed backport can have several."""
    return list(dict.fromkeys(sha.lower() for sha in PICKED_TRAILER.findall(text)))


def mentions_conflict(body: str, wording: BotConventions) -> bool:
    return bool(wording.conflicts.search(body))


def _unquoted_text(body: str) -> str:
    return QUOTED.sub("", body[:MAX_TEXT_LENGTH].replace("\r\n", "\n"))


def _plain(text: str) -> str:
    def label(link: re.Match[str]) -> str:
        """Unless it shortens a SHA, or words a pull request's address in its own way."""
        commit = re.search(r"/commits?/([0-9a-f]{40})$", link[2])
        if commit:
            return commit[1]
        return link[2] if re.search(r"/pull/\d+$", link[2]) else link[1]

    words = ESCAPED.sub(r"\1", MARKDOWN_LINK.sub(label, text)).replace("`", "").replace("*", "").split()
    return " ".join(word[:MAX_WORD_LENGTH] for word in words)


def _links(text: str, sha: str) -> list[tuple[str, str]]:
    links: dict[str, str] = {}
    for link in ANY_LINK.finditer(text):
        address = link[2] or link[3].rstrip(".,)")
        before = LABEL_BEFORE.search(text[max(0, link.start() - 50) : link.start()])
        if address.startswith(("http://", "https://")) and not address.lower().endswith(f"/{sha}"):
            links.setdefault(address, link[1] or (before[1] if before else "Link"))
    return [(label, address) for address, label in links.items()]
