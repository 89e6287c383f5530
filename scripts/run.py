"""Runs a command in the project's environment, setting that up first if need be. Needs only Python and pip.

    python3 scripts/run.py firstlight demo
    python3 scripts/run.py pytest

uv is installed into .tools/, and builds .venv/ on Python 3.11 or 3.12 with the versions in constraints.txt.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
UV_HOME = ROOT / ".tools" / "uv"
CONSTRAINTS = ROOT / "constraints.txt"
SOURCES = "app", "stream", "operators", "state"


def uv(*words):
    program = UV_HOME / "bin" / "uv"
    if not program.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", UV_HOME, "--constraint", CONSTRAINTS]
        subprocess.run([*pip, "uv"], check=True)
    # Trust the certificates that the system does, as pip does.
    subprocess.run([program, "--system-certs", *words], check=True, cwd=ROOT)


def set_up(for_development):
    wanted = hashlib.sha256(CONSTRAINTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    installed = VENV / "installed-{}-{}".format("dev" if for_development else "base", wanted)
    if installed.exists():
        return
    if not (BIN / "python").exists():
        uv("venv", "--python", ">=3.11,<3.13", VENV)
    project = ".[dev]" if for_development else "."
    uv("pip", "install", "--python", BIN / "python", "--compile-bytecode", "--constraint", CONSTRAINTS, "-e", project)
    # As an ordinary install does. Where Python may not save bytecode, each start would compile the source again.
    subprocess.run([BIN / "python", "-m", "compileall", "-q", *SOURCES], check=True, cwd=ROOT)
    installed.touch()


def main(command):
    if not command:
        sys.exit(__doc__)
    try:
        set_up(for_development=command[0] != "firstlight")
        os.environ["PATH"] = os.pathsep.join([str(BIN), str(UV_HOME / "bin"), os.environ["PATH"]])
        os.execvp(command[0], command)
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"could not run {command[0]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
