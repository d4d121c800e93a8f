"""What names betray: of a column of IDs, of samples and of features."""

import re
from collections import Counter
from collections.abc import Sequence

_PERSON = "patient|subject|participant|donor|individual|specimen|barcode|case|cell"

#: Headings of a column that identifies the rows, whatever they are.
ID_HEADING = re.compile(
    r"(.*[\W_])?id|(?-i:.*[a-z]I[Dd])|index|name|"
    rf"(sample|{_PERSON}|row)s?([\W_]?(id|name|code|barcode|no|nr))?|"
    r"(sample|patient|subject)[\W_]?number",
    re.I,
)
#: Words in the heading of a column of samples, and of a column of features.
SAMPLE_HEADING = re.compile(rf"{_PERSON}|mouse|animal", re.I)
FEATURE_HEADING = re.compile(
    r"gene(?![rt])|probe(?!n)|protein|symbol|hugo|transcript|metabolite|peptide|mirna|feature|"
    r"ensembl|entrez|id_ref|composite|hybridization|\botu|taxon|compound|analyte|cpg|entity",
    re.I,
)
#: Headings of numbers that describe a feature, and are no sample.
ANNOTATION = re.compile(
    r"(\D*[\W_])?(id|length|start|end|stop|chr|chrom|chromosome|pos|position|mass|score|"
    r"p\W?val(ue)?|padj|fdr)|entrez\D*|gene\W?id|(row\W?)?(total|sum|mean|average)s?|log2?\W?f\D+",
    re.I,
)
#: Names of single samples, and of single features.
SAMPLE_NAME = re.compile(
    r"^(tcga|target|gtex)[-._]|^(gsm|[sed]rr|ach-)\d|\.(bam|cel)\b|^[acgt]{12,}(-\d+)?$|"
    rf"(?<![a-z])(sample|{_PERSON}|pt|mouse|rep)[\W_]?\d",
    re.I,
)
FEATURE_NAME = re.compile(
    r"^(ens[a-z]*[gtp]|cg|ilmn_|mimat|[nx][mr]_)\d{5}|^(hsa|mmu)[-._]|_at$|^chr\w+[:_-]\d|"
    r"^(gene|feature|feat|probe|protein|prot|metabolite|marker|peak|otu|asv)[\W_]?\d",
    re.I,
)
#: Names that programs give to columns without one, and that any two tables may share.
DEFAULT_NAME = re.compile(r"(|[vxfgq]|pc|col|dim|var|item)[\W_]?\d{1,3}", re.I)
_has_digit = re.compile(r"\d").search


def has_digit(name: str) -> bool:
    return _has_digit(name) is not None


def is_heading(cell: str) -> bool:
    """Whether a cell is known as the heading of a column of names."""
    return not has_digit(cell) and bool(ID_HEADING.fullmatch(cell) or FEATURE_HEADING.search(cell))


def mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    """Whether a pattern occurs in more than half of the names."""
    return 2 * sum(pattern.search(name) is not None for name in names) > len(names)


def form(name: str) -> str:
    """The outline of a name: ``a-0`` for ``PT-107``."""
    return stem(re.sub(r"[^\W\d_]+", "a", name))


def stem(name: str) -> str:
    """A name without its numbers: ``PT-0`` for ``PT-107``."""
    return re.sub(r"\d+", "0", name)


def seriality(names: Sequence[str]) -> float:
    """The share of names that are numbered in one form or at one length, as samples mostly are."""
    numbered = [name for name in names if has_digit(name)]
    kinds = Counter(map(form, numbered)) + Counter(map(len, numbered))
    return max(kinds.values(), default=0) / max(len(names), 1)
