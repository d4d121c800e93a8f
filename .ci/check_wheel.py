"""Build the wheel, install it in a new environment, and test it there.

`newest` takes the newest packages, on the newest Python for which all of them have wheels.
`lowest` takes the lower bounds in setup.cfg, that of Python included.

A Python comes from the PATH, pyenv or micromamba. The environment takes 6 GB on Linux, where
torch brings CUDA, and is removed at the end.
"""

import argparse
import configparser
import datetime
import os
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


def python_versions(oldest: str) -> list[str]:
    """The versions that may exist, newest first. Python 3.14 is of 2025, and one comes a year."""
    newest = max(datetime.date.today().year - 2011, sys.version_info.minor)
    return [f"3.{minor}" for minor in range(newest, int(oldest.split(".")[1]) - 1, -1)]


def find_python(version: str, folder: Path) -> Path | None:
    """An installed interpreter of this version, or else one that micromamba puts in `folder`."""
    if shutil.which(f"python{version}"):
        found = subprocess.run(
            [f"python{version}", "-c", "import sys; print(sys.executable)"],
            env=os.environ | {"PYENV_VERSION": version},  # pyenv runs only the selected version
            capture_output=True,
            text=True,
        )
        if found.returncode == 0:
            return Path(found.stdout.strip())
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "-y", "-c", "conda-forge", "-p", str(folder)]
        if subprocess.run([*create, f"python={version}"], capture_output=True).returncode == 0:
            return folder / "bin" / "python"
    return None


def build_wheel(python: Path, folder: Path) -> Path:
    """Build from a copy, since setuptools would pack stale files from the clone's `build/`."""
    copy_from_clone(["mvgraph", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"], folder)
    run(python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder / "dist", folder)
    return next((folder / "dist").glob("*.whl"))


def check(version: str, extras: list[str], constraints: str, tests: list[str], work: Path) -> bool:
    """Test the wheel on one Python. False if that Python, or a wheel for it, cannot be had."""
    interpreter = find_python(version, work / "python")
    if interpreter is None:
        print(f"Found no Python {version}.")
        return False
    run(interpreter, "-m", "venv", work / "venv")
    python = work / "venv" / "bin" / "python"
    wheel = build_wheel(python, work / "source")
    with_extras = f"{wheel}[{','.join(extras)}]"

    pins = work / "constraints.txt"
    pins.write_text(constraints)
    install: list[str | Path] = [python, "-m", "pip", "install", "-q", "--only-binary", ":all:"]
    if constraints:
        install += ["-c", pins]
    if subprocess.run([*install, "--dry-run", with_extras]).returncode != 0:
        print(f"pip cannot resolve the requirements on Python {version}.")
        return False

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
    return True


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
    oldest = setup["options"]["python_requires"].removeprefix(">=")
    if arguments.versions == "newest":
        versions, constraints = python_versions(oldest), ""
    else:
        requirements = "\n".join([setup["options"]["install_requires"], *extras.values()])
        versions, constraints = [oldest], lower_bounds(requirements)

    # The tests run in another folder, and must not find the clone's package.
    os.environ.pop("PYTHONPATH", None)
    if os.environ.get("MVGRAPH_DATA"):
        os.environ["MVGRAPH_DATA"] = str(Path(os.environ["MVGRAPH_DATA"]).expanduser().resolve())

    for version in versions:
        with tempfile.TemporaryDirectory(prefix="mvgraph-wheel-") as work:
            if check(version, list(extras), constraints, arguments.tests, Path(work)):
                return
    sys.exit(f"The wheel could not be installed on Python {', '.join(versions)}.")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Failed: {' '.join(map(str, error.cmd))}")
