"""Times and counts as people are told them."""

import time


def clock(seconds: float) -> str:
    """Word a Unix time as its day and minute, in this machine's time zone."""
    return time.strftime("%a %d %b %H:%M", time.localtime(seconds))


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min" if minutes else f"{seconds:.0f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
