"""What the user asks of `read`, and how errors tell the user to ask for something else."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from mvgraph._checks import check_choice, check_count

_LISTS = ("skip_columns", "keep_columns", "categories", "na_values")
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


@dataclass(frozen=True)
class _TableOptions:
    """The options that a dict can give to some tables only."""

    transpose: bool | Collection[str] | None = None
    id_column: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_lines: int | None = None
    closing_rows: int | None = None
    skip_columns: Collection[str] = ()
    keep_columns: Collection[str] = ()
    categories: Collection[str] = ()
    long: list[str] | bool | None = None
    na_values: Collection[str] = ()


@dataclass(frozen=True)
class Options(_TableOptions):
    """The options of `read` that concern a file. `labels`, `obs` and `mask` name things in it."""

    views: list[str] | None = None
    labels: str | bool | None = None
    obs: Collection[str] = ()
    mask: str | bool | None = None
    fold: int | None = None
    id_pattern: str | None = None
    allow_empty_views: bool = False

    #: The columns of the model that the samples are read for, each with its levels if it has any.
    fitted: Mapping[str, list[str]] = field(default_factory=dict)
    as_text: bool = False  # whether the table holds labels or attributes, and no view
    by_table: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    names: tuple[str, ...] = ()  # of the file and the sheet that these options are for
    alone: bool = True  # whether there is no other table, so that advice need not name this one

    @classmethod
    def checked(cls, **keywords: Any) -> "Options":
        """Check the user's values, and set apart those that are given by table."""
        shared: dict[str, Any] = {}
        by_table: dict[str, dict[str, Any]] = {}
        per_table = {option.name for option in fields(_TableOptions)}
        for name, value in keywords.items():
            if name in per_table and isinstance(value, Mapping):
                for table, own in value.items():
                    by_table.setdefault(str(table), {})[name] = _checked(name, own)
            else:
                shared[name] = _checked(name, value)
        return cls(**shared, by_table=by_table)

    def of(self, name: str, *, alone: bool) -> "Options":
        """The options for the file or sheet of this name."""
        return replace(self, **self.by_table.get(name, {}), names=(*self.names, name), alone=alone)

    def advice(self, name: str, value: Any) -> str:
        """An option as the user must write it to affect this table and no other."""
        return f"{name}={value if self.alone else {self.names[-1]: value}!r}"

    def add(self, name: str, items: Collection[str]) -> str:
        """The advice to list these items too in an option."""
        return self.advice(name, [*getattr(self, name), *items])

    @property
    def named(self) -> set[str | bool | None]:
        """The columns that are to be read as labels, attributes or categories."""
        fitted = (name for name, levels in self.fitted.items() if levels)
        return {self.labels, *self.obs, *self.categories, *fitted}

    def transposes(self, view: str) -> bool | None:
        """Whether a view has its samples in columns; None if the user did not say."""
        if self.transpose is None or isinstance(self.transpose, bool):
            return self.transpose
        return view in self.transpose


def as_names(names: Any) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _checked(name: str, value: Any) -> Any:
    if value is None:
        return () if name in _LISTS else None
    if name in (*_LISTS, "views", "transpose", "long") and not isinstance(value, bool):
        value = as_names(value)
    if name == "header":
        check_choice(name, value, (True, False))
    elif name == "decimal":
        check_choice(name, value, (".", ","))
    elif name == "separator":
        value = SEPARATORS.get(value, value)
        check_choice(name, value, (*SEPARATORS.values(), *SEPARATORS))
    elif name in ("fold", "skip_lines", "closing_rows"):
        check_count(name, value, low=0)
    elif name == "long" and value is not False and (value is True or len(value) not in (3, 4)):
        raise ValueError(
            "long= needs the columns of the samples, the features, the values and, if there is "
            f"one, the views; got {value!r}."
        )
    elif name in ("encoding", "id_pattern"):
        try:
            "a".encode(value) if name == "encoding" else re.compile(value)
        except (LookupError, re.error) as error:
            raise ValueError(f"{name}={value!r} cannot be used: {error}.") from error
    return value
