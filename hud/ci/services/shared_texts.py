"""Splits the long texts of one job's rows into shared parts and their own words. See `hud.ci.models.shared_texts`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from django.db.models import Exists, OuterRef

from hud.ci.models import Failure, ReportedError
from hud.ci.models.shared_texts import GAP, WORD, SharedText
from hud.core.models.digests import digest_of

Row = TypeVar("Row", Failure, ReportedError)

MIN_SHARED_LENGTH = 200
MIN_TEXTS_IN_COMMON = 5
"""With fewer, lines that agree by chance would make nearly as many shared texts as there are rows."""
ROWS_PER_INSERT = 500


def create_with_shared_texts(repository_id: int, rows: Sequence[Row], field: str) -> None:
    """Insert rows of one model, storing once what their texts in this field have in common. It needs a transaction."""
    if not rows:
        return
    sharing = [row for row in rows if len(text := getattr(row, field)) >= MIN_SHARED_LENGTH and GAP not in text]
    texts = [getattr(row, field) for row in sharing]
    ids: dict[str, int] = {}
    for row, (shared, own) in zip(sharing, _split(texts), strict=True):
        if shared not in ids:
            ids[shared] = int(digest_of(repository_id, shared), 16) % 2**63
        row.shared_text_id = ids[shared]
        setattr(row, field, GAP + own)
    # Sorted, so that two writers lock rows in the same order.
    shared_texts = [SharedText(id=ids[text], repository_id=repository_id, text=text) for text in sorted(ids)]
    SharedText.objects.bulk_create(shared_texts, ROWS_PER_INSERT, ignore_conflicts=True)
    type(rows[0]).objects.bulk_create(rows, ROWS_PER_INSERT)
    for row, text in zip(sharing, texts, strict=True):
        setattr(row, field, text)


def _split(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each text's shared part, and its own words.

    Lines that several texts have are shared, and of the other lines the words that most texts have.
    """
    lines = [text.split("\n") for text in texts]
    common_lines = _common(lines, MIN_TEXTS_IN_COMMON)
    words = [WORD.findall(" ".join(line for line in own if line not in common_lines)) for own in lines]
    common_words = _common(words, max(MIN_TEXTS_IN_COMMON, len(texts) // 2))

    def with_gaps(line: str) -> str:
        return (
            line if line in common_lines else WORD.sub(lambda word: word[0] if word[0] in common_words else GAP, line)
        )

    for text, text_lines, text_words in zip(texts, lines, words, strict=True):
        own = "\n".join(word for word in text_words if word not in common_words)
        # One that has little in common with the job's others is shared whole: its report or the next job may repeat it.
        yield (text, "") if len(own) > len(text) / 3 else ("\n".join(map(with_gaps, text_lines)), own)


def _common(groups: Sequence[Sequence[str]], min_count: int) -> set[str]:
    """Return the items that are in at least `min_count` of the groups."""
    counts = Counter(item for group in groups for item in set(group))
    return {item for item, count in counts.items() if count >= min_count}


def delete_unused_shared_texts() -> None:
    """Delete the shared texts whose rows have all been replaced or deleted."""
    in_use = [Exists(model.objects.filter(shared_text=OuterRef("pk"))) for model in (Failure, ReportedError)]
    SharedText.objects.exclude(in_use[0]).exclude(in_use[1]).delete()
