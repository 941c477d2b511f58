"""The dates of flights and results, which are never guessed from an ambiguous order."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date

from ..messages import PhytomassError, listed

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)(?!\d)")


def date_in(text: str) -> date | None:
    """One that is written as year, month and day."""
    found = _YEAR_FIRST.search(text)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def dates_of(names: Sequence[str], given: str | None) -> list[date]:
    """The dates that are `given` as a list, or else those in the `names`. Each must occur once."""
    texts = re.split(r"[,;\s]+", given.strip()) if given else names
    if len(texts) != len(names):
        raise PhytomassError(
            f"There are {len(names)} inputs ({listed(names)}) and {len(texts)} dates."
        )
    days = []
    for text in texts:
        if not (day := date_in(text)):
            raise PhytomassError(
                f"{text!r} holds no date as year-month-day. Set DATES, such as "
                "2026-08-01,2026-09-15."
            )
        days.append(day)
    refuse_repeated(days)
    return days


def refuse_repeated(days: Sequence[date]) -> None:
    if twice := [day for day, count in Counter(days).items() if count > 1]:
        raise PhytomassError(f"More than one input is dated {listed(twice)}.")
