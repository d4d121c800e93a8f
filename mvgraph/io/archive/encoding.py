"""Nested values as JSON and plain arrays. Only the classes in a table of codecs are ever built."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy


class Codec(NamedTuple):
    """How to take the values of one class apart into simpler ones, and to put them together."""

    cls: type
    split: Callable[[Any], Any]
    join: Callable[[Any], Any]
    subclasses: bool = False  #: also take subclasses, which come back as `join` builds them


class Refusal(ValueError):
    """A reason not to load a file that is not damaged. It reads on from the file's name."""


def encode(value: Any, codecs: Mapping[str, Codec]) -> tuple[Any, list[np.ndarray]]:
    """Return a tree that JSON can hold, and the arrays that it refers to by number.

    Examples
    --------
    >>> encode((1, np.zeros(2)), CODECS)
    ({'tuple': [1, {'array': 0}]}, [array([0., 0.])])
    """
    exact = {codec.cls: name for name, codec in codecs.items()}
    arrays: list[np.ndarray] = []
    numbers: dict[tuple[Any, ...], int] = {}

    def visit(value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [visit(item) for item in value]
        if cls is np.ndarray and not value.dtype.hasobject:
            memory = value.ctypes.data, value.shape, value.strides, value.dtype
            if numbers.setdefault(memory, len(arrays)) == len(arrays):  # shared data stays shared
                arrays.append(value)
            return {"array": numbers[memory]}
        wider = (n for n, c in codecs.items() if c.subclasses and isinstance(value, c.cls))
        if (name := exact.get(cls) or next(wider, None)) is None:
            raise TypeError(
                f"A {cls.__module__}.{cls.__qualname__} cannot be saved: the format holds no code, "
                "only numbers, text, dates, arrays, tables and mvgraph's own classes."
            )
        return {name: visit(codecs[name].split(value))}

    return visit(value), arrays


def decode(tree: Any, arrays: list[np.ndarray], codecs: Mapping[str, Codec]) -> Any:
    """Undo `encode`."""
    if isinstance(tree, list):
        return [decode(item, arrays, codecs) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((name, parts),) = tree.items()
    if name == "array":
        return arrays[parts]
    if name not in codecs:
        raise Refusal(
            f"holds the unknown class {name[:80]!r}. If a newer mvgraph saved it, upgrade."
        )
    return codecs[name].join(decode(parts, arrays, codecs))


def tensor_codec(device: str | torch.device) -> Codec:
    """Tensors of any device, dense or sparse, which come back on `device`."""
    return Codec(Tensor, _split_tensor, lambda parts: _join_tensor(*parts).to(device), True)


_LAYOUTS = {str(layout): layout for layout in (torch.sparse_csr, torch.sparse_csc)}


def _split_tensor(x: Tensor) -> list[Any]:
    if x.layout == torch.strided:
        return [to_numpy(x)]
    coo = x.detach().to_sparse_coo().coalesce()
    return [to_numpy(coo.values()), to_numpy(coo.indices()), list(x.shape), str(x.layout)]


def _join_tensor(values: np.ndarray, *sparse: Any) -> Tensor:
    x = torch.from_numpy(values)
    if not sparse:
        return x
    indices, shape, layout = sparse
    x = torch.sparse_coo_tensor(torch.from_numpy(indices), x, shape, check_invariants=True)
    return x.coalesce().to_sparse(layout=_LAYOUTS.get(layout, torch.sparse_coo))


def _split_sparse(x: Any) -> list[Any]:
    x = sp.csr_array(x)
    return [x.data, x.indices, x.indptr, x.shape]


def _join_sparse(parts: list[Any]) -> sp.csr_array:
    x = sp.csr_array(tuple(parts[:3]), parts[3])
    x.check_format()
    return x


def _join_objects(parts: list[Any]) -> np.ndarray:
    items, shape = parts
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _values(column: pd.Index | pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _split_frame(frame: pd.DataFrame) -> list[Any]:
    return [[_values(column) for _, column in frame.items()], frame.index, frame.columns]


def _join_frame(parts: list[Any]) -> pd.DataFrame:
    values, index, columns = parts
    series = {i: pd.Series(column, dtype=column.dtype) for i, column in enumerate(values)}
    frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


def _split_time(time: datetime.datetime) -> list[Any]:
    """ISO text holds only an offset, so a zone's name goes beside it."""
    return [time.isoformat(), getattr(time.tzinfo, "key", getattr(time.tzinfo, "zone", None))]


def _join_time(parts: list[Any]) -> pd.Timestamp:
    text, zone = parts
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


CODECS = {
    "float": Codec(float, repr, float),  # JSON has no infinity or NaN
    "bytes": Codec(bytes, bytes.hex, bytes.fromhex),
    "tuple": Codec(tuple, list, tuple),
    "set": Codec(set, list, set),
    "dict": Codec(Mapping, lambda d: [list(item) for item in d.items()], dict, True),
    "range": Codec(range, lambda r: [r.start, r.stop, r.step], lambda p: range(*p)),
    "decimal": Codec(Decimal, str, Decimal),
    "uuid": Codec(UUID, str, UUID),
    "date": Codec(datetime.date, str, datetime.date.fromisoformat),
    "datetime": Codec(datetime.datetime, _split_time, lambda p: _join_time(p).to_pydatetime()),
    "scalar": Codec(
        np.generic, lambda x: [x.item(), x.dtype.str], lambda p: np.array(*p)[()], True
    ),
    "objects": Codec(np.ndarray, lambda x: [list(x.flat), list(x.shape)], _join_objects),
    "tensor": tensor_codec("cpu"),
    "sparse": Codec(sp.sparray, _split_sparse, _join_sparse, True),
    "sparse_matrix": Codec(sp.spmatrix, sp.csr_array, sp.csr_matrix, True),
    "device": Codec(torch.device, str, torch.device),
    "na": Codec(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "nat": Codec(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "timestamp": Codec(pd.Timestamp, _split_time, _join_time),
    "timedelta": Codec(pd.Timedelta, pd.Timedelta.to_timedelta64, pd.Timedelta),
    "period": Codec(
        pd.Period, lambda t: [t.ordinal, t.freqstr], lambda p: pd.Period(ordinal=p[0], freq=p[1])
    ),
    "interval": Codec(
        pd.Interval, lambda i: [i.left, i.right, i.closed], lambda p: pd.Interval(*p)
    ),
    "categorical": Codec(
        pd.Categorical,
        lambda c: [c.codes, c.categories, c.ordered],
        lambda p: pd.Categorical.from_codes(*p),
    ),
    "extension_array": Codec(
        pd.api.extensions.ExtensionArray,
        lambda x: [list(x), str(x.dtype)],
        lambda p: pd.array(*p),
        True,
    ),
    "multi_index": Codec(
        pd.MultiIndex,
        lambda i: [list(i.levels), list(i.codes), list(i.names)],
        lambda p: pd.MultiIndex(p[0], p[1], names=p[2]),
    ),
    "range_index": Codec(
        pd.RangeIndex,
        lambda i: [i.start, i.stop, i.step, i.name],
        lambda p: pd.RangeIndex(*p[:3], name=p[3]),
    ),
    "index": Codec(
        pd.Index,
        lambda i: [_values(i), i.name],
        lambda p: pd.Index(p[0], dtype=p[0].dtype, name=p[1], tupleize_cols=False),
        True,
    ),
    "series": Codec(
        pd.Series,
        lambda s: [_values(s), s.index, s.name],
        lambda p: pd.Series(p[0], p[1], dtype=p[0].dtype, name=p[2]),
    ),
    "frame": Codec(pd.DataFrame, _split_frame, _join_frame),
}
