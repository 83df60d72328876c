"""What goes wrong, and how it is worded."""

from collections.abc import Iterable
from difflib import get_close_matches


class PefactsError(Exception):
    """A folder that cannot be read, or input that the `pefacts` command refused."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    near = ", ".join(f"`{it}`" for it in get_close_matches(name, list(known)))
    return f"there is no {kind} `{name}`" + (f"; did you mean {near}?" if near else "")
