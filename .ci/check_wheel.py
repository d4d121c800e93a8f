"""Build the wheel, install it in a new environment, and test it there.

`newest` takes the newest packages that pip resolves, and `lowest` the lower bounds in setup.cfg.

The environment has the Python that runs this script. make takes that of `.python-version`, the
newest for which every requirement has a wheel; `make wheel-newest PYTHON=python3.15` tries another.
The environment takes 6 GB on Linux, where torch brings CUDA, and is removed at the end.
"""

import argparse
import configparser
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
README_TEST = "tests/test_docs.py::test_the_readme_runs"
#: torch-scatter has no wheel, and takes minutes to compile.
UNCHECKED_EXTRAS = {"scatter"}


def run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def copy_from_clone(names: list[str], folder: Path) -> None:
    folder.mkdir()
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name)
        else:
            shutil.copy(ROOT / name, folder)


def lower_bounds(requirements: str) -> str:
    """Turn each line such as `scipy>=1.15,<2` into the constraint `scipy==1.15`."""
    constraints = []
    for line in filter(None, requirements.splitlines()):
        bound = re.match(r"([\w.-]+)[^;]*?>=\s*([\w.]+)", line)
        if bound is None:
            sys.exit(f"setup.cfg gives no lower bound in {line!r}. Add one with >=.")
        constraints.append(f"{bound[1]}=={bound[2]}\n")
    return "".join(constraints)


def build_wheel(python: Path, folder: Path) -> Path:
    """Build from a copy, since setuptools would pack stale files from the clone's `build/`."""
    copy_from_clone(["mvgraph", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"], folder)
    run(python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder / "dist", folder)
    return next((folder / "dist").glob("*.whl"))


def check(extras: list[str], constraints: str, tests: list[str], work: Path) -> None:
    """Test the wheel in an environment under `work`, first alone and then with its extras."""
    version = platform.python_version()
    run(sys.executable, "-m", "venv", work / "venv")
    python = work / "venv" / "bin" / "python"
    wheel = build_wheel(python, work / "source")
    with_extras = f"{wheel}[{','.join(extras)}]"

    pins = work / "constraints.txt"
    pins.write_text(constraints)
    # Most of the installed modules are never imported, so compiling them would only take time.
    install: list[str | Path] = [python, "-m", "pip", "install", "-q", "--no-compile"]
    install += ["--only-binary", ":all:", "-c", pins]

    # This copy has no package beside its tests, so they can only import the installed one.
    clone = work / "clone"
    copy_from_clone(["tests", "docs", "experiments", "pyproject.toml", "README.md"], clone)
    pytest: list[str | Path] = [python, "-m", "pytest", "-q", "-rfEs", "--disable-warnings"]

    print(f"Python {version}, without extras: the README's example and the command line")
    run(*install, wheel, "pytest")
    run(*pytest, README_TEST, cwd=clone)
    run(python.with_name("mvgraph"), "demo", cwd=work)

    print(f"Python {version}, with {', '.join(extras)}: {' '.join(tests)}")
    run(*install, with_extras, "openpyxl")  # with which the tests write workbooks
    print(*subprocess.check_output([python, "-m", "pip", "freeze"], text=True).split())
    # The tests that need these would skip, and not fail.
    run(python, "-c", "import anndata, mudata, openpyxl, pyarrow.parquet, python_calamine, zarr")
    run(*pytest, *tests, cwd=clone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", choices=["newest", "lowest"])
    parser.add_argument("tests", nargs="*", default=["tests/io"], help="by default tests/io")
    arguments = parser.parse_args()

    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    extras = {
        name: requirements
        for name, requirements in setup["options.extras_require"].items()
        if name not in UNCHECKED_EXTRAS
    }
    requirements = "\n".join([setup["options"]["install_requires"], *extras.values()])
    constraints = lower_bounds(requirements) if arguments.versions == "lowest" else ""

    # The tests run in another folder, and must not find the clone's package.
    os.environ.pop("PYTHONPATH", None)
    if os.environ.get("MVGRAPH_DATA"):
        os.environ["MVGRAPH_DATA"] = str(Path(os.environ["MVGRAPH_DATA"]).expanduser().resolve())

    with tempfile.TemporaryDirectory(prefix="mvgraph-wheel-") as work:
        check(list(extras), constraints, arguments.tests, Path(work))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Failed: {' '.join(map(str, error.cmd))}")
