"""How hard a neighbour search tries."""

from dataclasses import dataclass

from mvgraph._checks import check_choice

EXACT_ROWS = 10_000  # about where an inverted file starts to be quicker
_THOROUGH_SCAN, _QUICK_SCAN = 16_384, 1_024
_RECALL = 0.97  # on the trial queries, so that other queries get 0.95
_TRIALS = 256
_FEW_QUERIES = 500  # answered exactly in less time than it takes to build an index
_SMALLEST_CELL = 96


@dataclass(frozen=True)
class Effort:
    """The settings of a search, with which a saved model builds its index again."""

    exact: bool | None  #: None goes by `exact_rows`
    exact_rows: int  #: up to so many rows, a search is exact
    scan: int  #: about the most rows that an approximate search compares with one query
    recall: float  #: the share of the trial queries' true neighbours that it must find
    trials: int  #: the number of those queries
    smallest_cell: int  #: the fewest rows in an average cell

    @classmethod
    def thorough(cls, exact: bool | None = None) -> "Effort":
        """For the builders, whose edges are the result."""
        check_choice("exact", exact, (None, True, False))
        return cls(exact, EXACT_ROWS, _THOROUGH_SCAN, _RECALL, _TRIALS, _SMALLEST_CELL)

    @classmethod
    def for_queries(cls, count: int, exact: bool | None = None) -> "Effort":
        """For an index that answers `count` queries, and is then dropped."""
        return cls.thorough(True if exact is None and count <= _FEW_QUERIES else exact)

    @classmethod
    def quick(cls) -> "Effort":
        """For the estimators, to which a near neighbour is as good as the nearest."""
        return cls(None, EXACT_ROWS, _QUICK_SCAN, _RECALL, _TRIALS, _SMALLEST_CELL)

    def is_exact(self, rows: int) -> bool:
        return rows <= self.exact_rows if self.exact is None else self.exact
