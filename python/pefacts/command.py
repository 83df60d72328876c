"""Running the `pefacts` command."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
import weakref
from collections.abc import Sequence

from pefacts.errors import PefactsError
from pefacts.facts import Facts

Argument = str | os.PathLike[str]


def binary() -> str:
    """`$PEFACTS`, else the binary that the wheel installed, else the one on the PATH."""
    found = (
        os.environ.get("PEFACTS")
        or shutil.which("pefacts", path=sysconfig.get_path("scripts"))
        or shutil.which("pefacts")
    )
    if not found:
        raise PefactsError("cannot find the `pefacts` command; put it on the PATH, or its path in $PEFACTS")
    return found


def run(arguments: Sequence[Argument | int], seconds: float | None = None) -> subprocess.CompletedProcess[str]:
    """Run `pefacts`, which must succeed within `seconds`."""
    command = [binary(), *(str(it) if isinstance(it, int) else os.fspath(it) for it in arguments)]
    # Jupyter asks commands for colours, which would end up in exceptions and warnings.
    environment = {**os.environ, "NO_COLOR": "1"}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        raise PefactsError(f"pefacts did not finish within {seconds} s") from None
    except OSError as error:
        raise PefactsError(f"cannot run `{command[0]}`: {error.strerror}") from None
    if done.returncode != 0:
        raise PefactsError(done.stderr.strip() or f"pefacts ended with status {done.returncode}")
    return done


def analyze(*arguments: Argument | int) -> Facts:
    """Run `pefacts analyze` with these arguments and open its tables, which are deleted with the result.

    What the command reports, such as a declaration that it left out, becomes a warning.
    """
    folder = tempfile.mkdtemp(prefix="pefacts-")
    try:
        report = run(["analyze", "-o", folder, *arguments]).stderr.strip()
        facts = Facts(folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(facts, shutil.rmtree, folder, ignore_errors=True)
    if report:
        warnings.warn(report, stacklevel=2)
    return facts
