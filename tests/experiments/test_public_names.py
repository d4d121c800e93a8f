import re
from pathlib import Path

import mvgraph as mvg
from experiments import runner

SOURCE = "\n".join(
    path.read_text(encoding="utf-8") for path in Path(runner.__file__).parent.rglob("*.py")
)


def test_experiments_import_only_the_top_of_the_package():
    imports = re.findall(r"^\s*((?:from|import) mvgraph\b.*)", SOURCE, re.M)
    assert set(imports) == {"import mvgraph as mvg"}


def test_experiments_use_only_exported_names():
    for name, member in set(re.findall(r"\bmvg\.([A-Za-z]\w*)(?:\.(\w+))?", SOURCE)):
        assert name in mvg.__all__
        assert not member.startswith("_")
        if member and hasattr(owner := getattr(mvg, name), "__all__"):
            assert member in owner.__all__, f"{name}.{member}"
