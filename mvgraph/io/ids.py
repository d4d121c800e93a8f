"""Sample IDs: how far two lists agree, and cutting them to the part that they have in common."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import pandas as pd

_SEEN = 5000  # a difference in spelling is systematic, so it shows among the first IDs
_PUNCTUATION = re.compile(r"[\W_]+")
_PADDING = re.compile(r"^x0*(?=\d)|(?<!\d)0+(?=\d)")


#: IDs or other names in no order, cut to the user's pattern.
Names = frozenset[str]


def names(ids: Iterable[str], pattern: str | None) -> Names:
    """The set of these IDs, for comparing it with others."""
    return frozenset(cut(ids, pattern).tolist())


def best_share(own: Sequence[Names], others: Sequence[Names]) -> float:
    """The largest share of the shorter list that one of `own` and one of `others` both have."""
    best = 0.0
    for a, b in product(own, others):
        shared = len(a) if a == b else len(a & b)  # which spares building a set
        if (best := max(best, shared / max(1, min(len(a), len(b))))) >= 0.5:
            break
    return best


def refuse_repeated(ids: pd.Index, origin: str, remedy: str = "") -> None:
    """Refuse a sample that is there twice."""
    if ids.has_duplicates:
        raise ValueError(
            f"{origin} repeats the sample ID {ids[ids.duplicated()].tolist()[0]!r}. Give each "
            f"sample its own ID, or name another column with id_column={remedy}."
        )


def loosely(name: str) -> str:
    """An ID without what R and spreadsheets change: case, punctuation and leading zeros."""
    return _PADDING.sub("", _PUNCTUATION.sub(".", name.lower()))


def matches(ids: Iterable[str], pattern: str) -> list[str | None]:
    """What `pattern`, or its first group, finds in each ID. R writes dots for hyphens."""
    search = re.compile(pattern).search
    found = (search(name) or search(name.replace(".", "-")) for name in map(str, ids))
    return [match and match[min(match.re.groups, 1)] for match in found]


def cut(ids: Iterable[str], pattern: str | None) -> pd.Index:
    """Cut each ID to what `pattern` finds in it, if anything."""
    index = ids if isinstance(ids, pd.Index) else pd.Index(ids, dtype=object)
    if pattern is None:
        return index
    pairs = zip(matches(index, pattern), index, strict=True)
    return pd.Index([short or str(whole) for short, whole in pairs], dtype=object, name=index.name)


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
    a, b = a[:_SEEN], b[:_SEEN]
    shares = {p: best_share([names(a, p)], [names(b, p)]) for p in patterns}
    for pattern in sorted(shares, key=shares.__getitem__, reverse=True):
        # An ID that the pattern misses stays whole, and would be a second sample.
        fits = all(sum(map(bool, matches(ids, pattern))) >= 0.9 * len(ids) for ids in (a, b))
        if fits and shares[pattern] >= 0.5 and all(cut(ids, pattern).is_unique for ids in every):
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
    yield r"([^/.]+)[^/]*$"  # a file's name, without its folder and suffixes
