"""Write the API reference into ``docs/api/``, with a page for each public name of the package."""

import inspect
import pkgutil
import re
import shutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging

import mvgraph

logger = logging.getLogger(__name__)


def public_modules() -> list[ModuleType]:
    """The package and its modules, unless they serve it alone."""
    return [mvgraph] + [
        import_module(f"mvgraph.{name}")
        for _, name, _ in pkgutil.iter_modules(mvgraph.__path__)
        if name in (*mvgraph.__all__, "cli", "cluster")
    ]


def public_names(module: ModuleType) -> list[str]:
    """Its ``__all__``, or else its constants and what it defines, unless private."""
    return getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and (name.isupper() or getattr(value, "__module__", None) == module.__name__)
    ]


def write_pages(app: Sphinx) -> None:
    """A name that two modules export is described in the first, and listed in both."""
    root = Path(app.srcdir, "api")
    shutil.rmtree(root, ignore_errors=True)
    homes: dict[int, str] = {}
    for module in public_modules():
        folder, title = root / module.__name__, module.__name__
        folder.mkdir(parents=True)
        listed, pages = [], []
        for name in public_names(module):
            value, path = getattr(module, name), f"{title}.{name}"
            listed.append(homes.setdefault(id(value), path))
            if listed[-1] == path and not inspect.ismodule(value):
                pages.append(f"{name} <{path}>")
                _write(folder / f"{path}.rst", path, *_description(title, name, value))
        _write(
            folder / "index.rst",
            title,
            _directive(f"automodule:: {title}"),
            _directive("currentmodule:: None"),
            _directive("autosummary::", ":signatures: none", "", *(f"~{path}" for path in listed)),
            _directive("toctree::", ":hidden:", "", *pages),
        )


def _description(module: str, name: str, value: Any) -> Iterator[str]:
    yield _directive(f"currentmodule:: {module}")
    if inspect.isclass(value):
        members = [_directive(f"auto{kind}:: {member}") for member, kind in _members(value).items()]
        yield _directive(f"autoclass:: {name}", "", *"\n".join(members).splitlines())
        yield _inheritance(value)
    else:
        yield _directive(f"auto{'function' if callable(value) else 'data'}:: {name}")


def _own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base.__module__.startswith("mvgraph.")]


def _members(cls: type) -> dict[str, str]:
    """The kind of each member to describe. Other packages describe their own."""
    foreign, kinds = set(cls.__mro__) - set(_own_bases(cls)), {}
    for base in _own_bases(cls):
        for owner, name in ModuleAnalyzer.for_module(base.__module__).find_attr_docs():
            if owner == base.__name__:  # a field with a "#:" comment
                kinds[name] = "attribute"
        for name, member in vars(base).items():
            if isinstance(member, property):
                kinds[name] = "property"
            elif re.fullmatch(r"set_\w+_request", name):  # scikit-learn adds these to subclasses
                continue
            elif inspect.isroutine(member) and (
                member.__doc__ or not any(hasattr(other, name) for other in foreign)
            ):
                kinds[name] = "method"
    return {name: kind for name, kind in kinds.items() if name[0] != "_" or name == "__call__"}


def _inheritance(cls: type) -> str:
    """A sentence on the bases from other packages, if there are any."""
    names = [
        f"``{base.__name__}`` ({package})"
        for own in _own_bases(cls)
        for base in own.__bases__
        if (package := base.__module__.partition(".")[0]) not in ("mvgraph", "abc", "builtins")
    ]
    return f"It also has the methods of {' and '.join(names)}.\n" if names else ""


def _directive(head: str, *lines: str) -> str:
    return "".join([f".. {head}\n", *(f"   {line}\n" for line in lines)])


def _write(path: Path, title: str, *blocks: str) -> None:
    path.write_text("\n".join([title, "=" * len(title), "", *blocks]), encoding="utf-8")


def _section(title: str, docstring: str) -> list[str]:
    """The lines under one heading of a NumPy-style docstring."""
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", docstring, re.M | re.S)
    return match[1].rstrip().splitlines() if match else []


def check_docstring(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Warn of a missing docstring, and of a parameter that only the docstring has."""
    if not any(lines):
        logger.warning("%s has no docstring", name)
    for line in _section("Parameters", "\n".join(lines)):
        if line[:1].strip():
            for parameter in line.partition(" :")[0].split(", "):
                if parameter.lstrip("*") not in inspect.signature(value).parameters:
                    logger.warning("%s has no parameter %r", name, parameter)


def complete_docstring(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Give a class the attributes of its private bases, and make links of the manual's pages."""
    text = "\n".join(lines)
    if kind == "class":
        docstrings = [inspect.cleandoc(base.__doc__ or "") for base in _own_bases(value)[:0:-1]]
        if inherited := [line for doc in docstrings for line in _section("Attributes", doc)]:
            heading = "Attributes\n----------\n"
            before, _, after = text.partition(heading)
            text = "\n".join([before, heading + "\n".join(inherited), after])
    text = text.replace("Eq. ", "Eq.\\ \N{NO-BREAK SPACE}")  # or a summary would end there
    lines[:] = re.sub(r"``docs/([\w-]+)\.md``", r":doc:`/\1`", text).split("\n")


def find_anywhere(app: Sphinx, env: Any, node: Any, content: Any) -> Any:
    """Link a class or a dotted name in backticks, whichever module it is in."""
    target = node["reftarget"]
    if node["reftype"] != "obj" or not re.match(r"[A-Z]\w|\w+\.", target):
        return None
    node["refspecific"] = True
    return env.domains["py"].resolve_xref(
        env, node["refdoc"], app.builder, "obj", target, node, content
    )


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    for listener in check_docstring, complete_docstring:  # before napoleon rewrites the sections
        app.connect("autodoc-process-docstring", listener, priority=400)
    app.connect("missing-reference", find_anywhere)
