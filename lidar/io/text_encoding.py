"""The encodings in which Excel, Windows and everything else save text."""

from charset_normalizer import from_bytes

_USUAL = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def encoding_of(content: bytes) -> str:
    # A table of numbers looks like a mess in any language, so the best is taken however messy.
    matches = from_bytes(content, cp_isolation=_USUAL, threshold=1e3)
    readable = [match.encoding for match in matches]  # the best first
    if not readable:
        raise ValueError("its text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    # Any UTF-8 can be read as Windows-1252, and a stray control character may rank that first.
    return "utf_8" if readable[0] == "cp1252" and "utf_8" in readable else readable[0]
