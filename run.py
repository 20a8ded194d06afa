"""Run fasttree from this clone. Each command first installs what it needs into .venv.

usage: python3 run.py demo [FILE TARGET]    fit, print and score a tree, then time a large fit
       python3 run.py test [pytest's arguments]
       python3 run.py lint
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = Path(sysconfig.get_path("scripts", "venv", {"base": HOME})) / "python"


def python(*arguments: str, cwd: Path | None = ROOT) -> None:
    """Run the environment's Python, and stop with its status if it fails."""
    if status := subprocess.call([PYTHON, *arguments], cwd=cwd):
        sys.exit(status)


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done for this pyproject.toml."""
    stamp, wanted = HOME / f"installed-{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Installing fasttree[{extras}] into {HOME} ...", file=sys.stderr)
        venv.create(HOME, symlinks=os.name != "nt", with_pip=True)
        python("-m", "pip", "install", "--quiet", "--editable", f".[{extras}]")
        stamp.write_bytes(wanted)


def main() -> None:
    needed = (ROOT / ".python-version").read_text().strip()
    if sys.version_info < tuple(map(int, needed.split("."))):
        sys.exit(f"fasttree needs Python {needed}: try python{needed} {' '.join(sys.argv)}")
    command, arguments = sys.argv[1:2], sys.argv[2:]
    if command == ["demo"]:
        install("parquet")
        python("-m", "fasttree", *arguments, cwd=None)
    elif command == ["test"]:
        install("test")
        # The two workers share the cores, so an idle thread must sleep rather than spin.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        python("-m", "pytest", "--numprocesses=2", "--dist=worksteal", *arguments)
    elif command == ["lint"]:
        install("test,lint")
        python("-m", "ruff", "check")
        python("-m", "ruff", "format", "--check")
        python("-m", "mypy")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
