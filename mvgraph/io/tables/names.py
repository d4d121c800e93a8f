"""What names betray: of a column of IDs, of samples and of features."""

import re
from collections import Counter
from collections.abc import Sequence

_PERSON = "patient|subject|participant|donor|individual|specimen|barcode"
_CODE = r"([\W_]?(id|name|code|barcode|no|nr|number))"

#: Headings of a column that identifies the rows, whatever they are.
ID_HEADING = re.compile(
    rf"(.*[\W_])?id|(?-i:.*[a-z]I[Dd])|index|name|(sample|{_PERSON}|row){_CODE}?|"
    r"(case|cell)([\W_]?(id|name|code|barcode|no|nr))?",
    re.I,
)
#: Whole headings of a column of samples, and of features. "sample" may also head a row of samples.
SAMPLE_HEADING = re.compile(
    rf"(.*[\W_])?(({_PERSON}|case|cell|mouse|animal)s?{_CODE}?|sample{_CODE})", re.I
)
FEATURE_HEADING = re.compile(
    r"(.*[\W_])?(gene|probe(set)?|protein|symbol|transcript|metabolite|peptide|mirna|feature|"
    r"ensembl|entrez|otu|analyte|cpg)s?([\W_].*|ids?|names?|symbol)?",
    re.I,
)
#: First headings that cBioPortal, Firehose, GEO, featureCounts, BIOM and MaxQuant prescribe.
FORMAT_HEADING = re.compile(
    r"Hugo_Symbol|Entrez_Gene_Id|ENTITY_STABLE_ID|Composite.Element.REF|Hybridization.REF|ID_REF|"
    r"Geneid|#OTU ID|Protein IDs"
)
#: What archives and instruments call a sample, and what databases call a feature.
SAMPLE_ACCESSION = re.compile(
    r"^(tcga|target|gtex)[-._]|^(gsm|[sed]rr|ach-)\d{3}|\.(bam|cel)\b|^[acgt]{12,}(-\d+)?$", re.I
)
FEATURE_ACCESSION = re.compile(
    r"^(ens[a-z]*[gtp]|cg|ilmn_|mimat|[nx][mr]_)\d{5}|^(hsa|mmu)[-._]|\d(_\w)?_at$", re.I
)
#: These, and what people call a sample, and a feature.
SAMPLE_NAME = re.compile(
    rf"(?<![a-z])(sample|{_PERSON}|pt|mouse)[\W_]?\d|{SAMPLE_ACCESSION.pattern}", re.I
)
FEATURE_NAME = re.compile(
    r"^(gene|feature|feat|probe|protein|prot|metabolite|marker|peak|otu|asv)[\W_]?\d|"
    rf"^chr\w+[:_-]\d|{FEATURE_ACCESSION.pattern}",
    re.I,
)
#: Headings of numbers that may name a sample, and of those that tell where it was measured.
CODE_HEADING = re.compile(rf"{ID_HEADING.pattern}|eid|mrn|record|accession|(?-i:N[or]\.?)", re.I)
BATCH_HEADING = re.compile(
    r"((.*[\W_])?(batch|plate)|(seq\w*[\W_]?)?(run|lane)|slide|site|cent(er|re)|cohort|"
    rf"rep(licate)?|injection)({_CODE}|[\W_]?(num|order|date))?\W*",
    re.I,
)
#: How the name of a row of an assay's limits starts, and that of a row of statistics.
LIMIT_NAME = re.compile(
    r"([lu]?lo[dq]|(lower |upper )?limit of|(detection|quanti\w+) limit)s?(?![^\W_]).*", re.I
)
SUMMARY_NAME = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|sd|std(ev)?|sem|cv|min|max|n|count)\b\D*",
    re.I,
)
_has_digit = re.compile(r"\d").search


def has_digit(name: str) -> bool:
    return _has_digit(name) is not None


def is_heading(cell: str) -> bool:
    """Whether a cell is known as the heading of a column of names."""
    known = ID_HEADING, FEATURE_HEADING, FORMAT_HEADING
    return not has_digit(cell) and any(pattern.fullmatch(cell) for pattern in known)


def mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    """Whether a pattern occurs in more than half of the names."""
    return 2 * sum(pattern.search(name) is not None for name in names) > len(names)


def form(name: str) -> str:
    """The outline of a name: ``a-0`` for ``PT-107``."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def in_a_series(names: Sequence[str]) -> list[bool]:
    """For each name, whether it has a number, and another such starts with the same letters."""
    starts = [re.split(r"[\W\d_]", name)[0] if has_digit(name) else None for name in names]
    counts = Counter(starts)
    return [start is not None and counts[start] > 1 for start in starts]


def are_serial(names: Sequence[str]) -> bool:
    """Whether most names are in a series, or are codes of one length, as those of samples are."""
    lengths = Counter(len(name) for name in names if has_digit(name))
    return max([sum(in_a_series(names)), *lengths.values()]) > 0.7 * len(names)
