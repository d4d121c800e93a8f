"""Sample IDs: how far two lists agree, and cutting them to the part that they have in common."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

_SEEN = 5000  # a difference in spelling is systematic, so it shows among the first IDs
_PUNCTUATION = re.compile(r"[\W_]+")
_PADDING = re.compile(r"^x0*(?=\d)|(?<!\d)0+(?=\d)")


def share(a: pd.Index, b: pd.Index) -> float:
    """The share of the shorter list of names that the other holds too."""
    shorter, longer = sorted((a, b), key=len)
    if not len(shorter):
        return 0.0
    # Unlike `isin`, `get_indexer` keeps its hash table between calls.
    among = longer.get_indexer(shorter) >= 0 if longer.is_unique else shorter.isin(longer)
    return float(among.mean())


def loosely(name: str) -> str:
    """An ID without what R and spreadsheets change: case, punctuation and leading zeros."""
    return _PADDING.sub("", _PUNCTUATION.sub(".", name.lower()))


def matches(ids: pd.Index, pattern: str) -> list[str | None]:
    """What `pattern`, or its first group, finds in each ID. R writes dots for hyphens."""
    search = re.compile(pattern).search
    found = (search(name.replace(".", "-")) or search(name) for name in map(str, ids))
    return [match and match[min(match.re.groups, 1)] for match in found]


def cut(ids: pd.Index, pattern: str | None) -> pd.Index:
    """Cut each ID to what `pattern` finds in it, if anything."""
    if pattern is None:
        return ids
    pairs = zip(matches(ids, pattern), ids, strict=True)
    return pd.Index([short or str(whole) for short, whole in pairs], dtype=object, name=ids.name)


def cut_apart(ids: pd.Index, pattern: str | None, origin: str) -> pd.Index:
    """Like `cut`, but refuse to make one sample of two."""
    short = cut(ids, pattern)
    if pattern and len(merged := short[short.duplicated() & ~ids.duplicated()]):
        first, second = ids[short == merged[0]].unique()[:2]
        raise ValueError(
            f"id_pattern={pattern!r} would make one sample, {merged[0]!r}, of {first!r} and "
            f"{second!r} in {origin}. Let the pattern take more of the ID, or leave one out."
        )
    return short


def suggest_pattern(a: pd.Index, b: pd.Index, every: Sequence[pd.Index]) -> str | None:
    """A pattern that makes most of `a` and `b` meet, and merges no IDs within `every` list."""
    patterns = dict.fromkeys(p for ids in (a, b) for p in _patterns(str(ids[0])))
    shares = {p: share(cut(a[:_SEEN], p), cut(b[:_SEEN], p)) for p in patterns}
    for pattern in sorted(shares, key=shares.__getitem__, reverse=True):
        if shares[pattern] >= 0.5 and all(cut(ids, pattern).is_unique for ids in every):
            return pattern
    return None


def _patterns(name: str) -> Iterator[str]:
    """Patterns for the first fields of an ID like this one, the longest first."""
    fields = re.split("[-.]", name[:60])
    for count in range(len(fields), 0, -1):
        first, *rest = fields[:count]
        if rest and first.isalpha():
            yield "-".join([first, *("." * len(field) for field in rest)]) + r"(?!\d)"
        yield "-".join(re.sub(r"\d+", r"\\d+", re.escape(field)) for field in fields[:count])
        yield "^" + "-".join(["[^-]+"] * count)
    yield "^[^_]+"
