"""Reads what bots write: Jenkins's results, cherry-picks, and the marks that a backport carries."""

import re

from ingest.parsers.conventions import BotConventions
from ingest.parsers.numbers import parse_small_int
from ingest.records.comments import BackportState, CherryPickSource, ReportedBuild, ReportedCherryPick

MAX_TEXT_LENGTH = 65_536
MAX_WORD_LENGTH = 500
MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\(<?((?:[^\s()<>]|\([^\s()]*\)){1,2000})>?\)")
ANY_LINK = re.compile(rf"{MARKDOWN_LINK.pattern}|(https?://[^\s<>]{{1,2000}})")
LABEL_BEFORE = re.compile(r"(?:^|\n)([\w ]{1,40}): *<?\Z")
QUOTED = re.compile(r"^ {0,3}```.*?(?:^ {0,3}```|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL)
"""A fenced log excerpt contains whatever the pull request's code printed, and a quotation is someone else's words."""
ESCAPED = re.compile(r"\\([_#.-])")
WHOLE_SHA = re.compile("[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
PICKED_TRAILER = re.compile(r"cherry[ -]picked from (?:commit )?([0-9a-f]{7,64})\b", re.IGNORECASE)


def parse_builds(body: str, wording: BotConventions) -> list[ReportedBuild]:
    """Return the Jenkins builds that a comment reports, each with the links that follow it."""
    sections: list[tuple[str, str, list[str]]] = []
    section_lines: list[str] = []
    for line in _unquoted_text(body).splitlines():
        for match in wording.builds.every_match(_plain(line)):
            if match["result"] and WHOLE_SHA.fullmatch(match["sha"] or ""):
                section_lines = []
                sections.append((match["sha"].lower(), match["result"].upper(), section_lines))
        section_lines.append(line)
    return [ReportedBuild(sha, result, _links("\n".join(lines), sha)) for sha, result, lines in sections]


def parse_cherry_picks(body: str, wording: BotConventions) -> list[ReportedCherryPick]:
    """Return the cherry-picks that a comment reports, including those that were not needed."""
    text = _plain(_unquoted_text(body))
    picks = []
    for state, patterns in ((BackportState.OPEN, wording.picks), (BackportState.NOT_NEEDED, wording.needless_picks)):
        for match in patterns.every_match(text):
            groups = match.groupdict()
            backport_branch = wording.branches.fullmatch(groups.get("branch") or "")
            target = groups.get("target") or (backport_branch and backport_branch.groupdict().get("target"))
            if target:
                pick_state = BackportState.CONFLICT if groups.get("conflict") else state
                picks.append(ReportedCherryPick(target, pick_state, parse_small_int(groups.get("pull"))))
    return picks


def source_of_pull(head_branch: str, body: str, wording: BotConventions) -> CherryPickSource | None:
    """Return the pull request that a backport copies, going by its branch or else its description, or None."""
    match = wording.branches.fullmatch(head_branch)
    match = match or wording.descriptions.search(MARKDOWN_LINK.sub(r"\2", body[:MAX_TEXT_LENGTH]))
    number = parse_small_int(match["source"]) if match else None
    if match and number:
        return CherryPickSource(match.groupdict().get("repository") or "", number)
    return None


def cherry_picked_shas(text: str) -> list[str]:
    """Return the commits that `git cherry-pick -x` names. A squashed backport can have several."""
    return list(dict.fromkeys(sha.lower() for sha in PICKED_TRAILER.findall(text)))


def mentions_conflict(body: str, wording: BotConventions) -> bool:
    """Return whether a comment says that a cherry-pick has a merge conflict."""
    return bool(wording.conflicts.search(body))


def _unquoted_text(body: str) -> str:
    """Return a comment without its fenced code and quotations."""
    return QUOTED.sub("", body[:MAX_TEXT_LENGTH].replace("\r\n", "\n"))


def _plain(text: str) -> str:
    """Return Markdown as one line of plain words."""

    def link_text(link: re.Match[str]) -> str:
        """Return a link's label. That of a commit or a pull request may be shortened, so return the SHA or URL."""
        label, url = link.groups()
        commit = re.search(r"/commits?/([0-9a-f]{40})$", url)
        if commit:
            return commit[1]
        return url if re.search(r"/pull/\d+$", url) else label

    words = ESCAPED.sub(r"\1", MARKDOWN_LINK.sub(link_text, text)).replace("`", "").replace("*", "").split()
    return " ".join(word[:MAX_WORD_LENGTH] for word in words)


def _links(text: str, sha: str) -> list[tuple[str, str]]:
    """Return the label and URL of each link in the text, except a link to the commit `sha`."""
    labels: dict[str, str] = {}
    for link in ANY_LINK.finditer(text):
        markdown_label, markdown_url, bare_url = link.groups()
        url = markdown_url or bare_url.rstrip(".,)")
        before = LABEL_BEFORE.search(text[max(0, link.start() - 50) : link.start()])
        if url.startswith(("http://", "https://")) and not url.lower().endswith(f"/{sha}"):
            labels.setdefault(url, markdown_label or (before[1] if before else "Link"))
    return [(label, url) for url, label in labels.items()]
