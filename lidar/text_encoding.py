"""The encodings in which Excel, Windows and everything else save text."""

from charset_normalizer import from_bytes

_USUAL = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def encoding_of(content: bytes) -> str:
    # A table of numbers looks like a mess in any language, so the best is taken however messy.
    best = from_bytes(content, cp_isolation=_USUAL, threshold=1e3).best()
    if best is None:
        raise ValueError("its text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return best.encoding
