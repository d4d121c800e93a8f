"""Describe an object as plain data that changes whenever its settings do."""

import copyreg
import dis
import secrets
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import torch


def describe(value: Any) -> tuple[Any, set[str]]:
    """Return `value` as JSON data, and the modules that hold the rest of its code.

    A class or function that can be imported stands by its name. One from a script, a notebook or
    another function stands by a hash of its bytecode and of the variables that it reads.
    """
    describer = _Describer()
    return describer(value), describer.modules


class _Describer:
    """Walks through an object. `parents` are the objects on the way down, to notice cycles."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.parents: list[int] = []

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self.parents:
            return f"<parent {self.parents.index(id(value))}>"
        self.parents.append(id(value))
        described = self.compound(value)
        self.parents.pop()
        return described

    def compound(self, value: Any) -> Any:
        match value:
            case list() | tuple() if type(value) in (list, tuple):
                return [self(item) for item in value]
            case Mapping() if all(isinstance(key, str) for key in value):
                return {key: self(item) for key, item in value.items()}
            case Mapping():
                return self(list(value.items()))
            case set() | frozenset():
                return sorted(map(self, value), key=repr)
            case bytes() | np.ndarray():
                return joblib.hash(value)
            case torch.Tensor():
                return joblib.hash(value.to_dense().numpy(force=True))
            case ModuleType():
                self.modules.add(value.__name__)
                return value.__name__
            case CodeType():
                return self([value.co_code, value.co_consts, value.co_names, value.co_varnames])
            case staticmethod() | classmethod():
                return self(value.__func__)
            case property():
                return self([value.fget, value.fset])
            case cached_property():
                return self(value.func)
            case type() | FunctionType():
                return self.definition(value)
        return self.instance(value)

    def instance(self, value: Any) -> Any:
        """What pickle would keep of an object."""
        registered = copyreg.dispatch_table.get(type(value))
        try:
            parts: Any = registered(value) if registered else value.__reduce_ex__(4)
        except TypeError:
            return f"<unknown {secrets.token_hex(8)}>"  # so it equals no stored run
        if isinstance(parts, str):  # a global, such as a NumPy function
            self.modules.add(getattr(value, "__module__", None) or type(value).__module__)
            return parts
        maker, arguments, *optional = parts
        state, items, entries = (*optional, None, None, None)[:3]
        only_the_class = len(arguments) == 1 and arguments[0] is type(value)
        constructor_call = [] if only_the_class else [maker, arguments]
        content = [*constructor_call, *(items or ()), *(entries or ())]
        described = {"class": type(value), "state": state, "content": content}
        return {key: self(part) for key, part in described.items() if part is not None}

    def definition(self, value: type | FunctionType) -> str:
        name, home = value.__qualname__, sys.modules.get(value.__module__)
        found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), home)
        if found is value and value.__module__ != "__main__":
            self.modules.add(value.__module__)
            return f"{value.__module__}.{name}"
        if isinstance(value, FunctionType):
            return f"{name} {joblib.hash(repr(self.function(value)))}"
        members = {
            key: member
            for key, member in vars(value).items()
            if isinstance(member, FunctionType) or not key.startswith(("__", "_abc_"))
        }
        return f"{name} {joblib.hash(repr(self([value.__bases__, members])))}"

    def function(self, function: FunctionType) -> Any:
        steps = list(_instructions(function.__code__))
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        read = {name: function.__globals__.get(name) for name in names}
        imported = {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        imported |= {item.__name__ for item in read.values() if isinstance(item, ModuleType)}
        attributes = {step.argval for step in steps if step.opcode in dis.hasname}
        # Any attribute of a package may be one of its modules.
        self.modules |= imported | {f"{a}.{b}" for a in imported for b in attributes}
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        return self(
            [function.__code__, function.__defaults__, function.__kwdefaults__, cells, read]
        )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
