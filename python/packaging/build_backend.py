"""maturin's build backend, with one more step: it builds one crate, and the wheel also holds the run-time library."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import get_requires_for_build_wheel

__all__ = [
    "build_editable",
    "build_wheel",
    "get_requires_for_build_wheel",
]

# The wheel installs this folder as `lib` beside `bin`, where `pefacts link-flags` looks.
_LIBRARIES = Path("target/wheel-data/data/lib")


def _stage_runtime() -> None:
    command = ["cargo", "build", "--release", "--locked", "--package=pefacts-runtime"]
    messages = subprocess.check_output([*command, "--message-format=json-render-diagnostics"]).splitlines()
    files = [name for message in map(json.loads, messages) for name in message.get("filenames", [])]
    [library] = [name for name in files if Path(name).name == "libpefacts_runtime.so"]
    _LIBRARIES.mkdir(parents=True, exist_ok=True)
    shutil.copy(library, _LIBRARIES)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    _stage_runtime()
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    _stage_runtime()
    return maturin.build_editable(wheel_directory, config_settings, metadata_directory)
