"""Numbers and names as pages, comments and email word them."""


def duration_text(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def percent_text(share: float) -> str:
    """Only a whole is called 100%, and only nothing 0%."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{min(share, 0.999):.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def truncate(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def short_sha(sha: str) -> str:
    return sha[:7]


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def on_gpu_text(gpu: str | None) -> str:
    return f" on {gpu.upper()}" if gpu else ""
