"""How Phytomass speaks to its user: one kind of error, one log, and values as text."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence

log = logging.getLogger("phytomass")


class PhytomassError(Exception):
    """A problem that the user can fix. Its message is one line: the cause, then what to do."""


def listed(items: Iterable[object], most: int = 10) -> str:
    """The first `most` items, for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def text_of(value: object) -> str:
    """A cell as its user would type it: 12.0 is "12", and NULL is empty."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def warn_unmatched(ids: Sequence[object], what: str) -> None:
    if len(ids):
        log.warning("%d %s: %s.", len(ids), what, listed(map(text_of, ids), 30))
