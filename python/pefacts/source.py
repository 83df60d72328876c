"""Source text coloured by binding time, for Jupyter and for plain text."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import groupby
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pefacts.tsv import unescape

# Translucent, to suit light and dark themes; underlined, so as not to rest on colour alone.
_STYLES = {
    "static": "background:#1e88e540",
    "dynamic": "background:#e5393540;text-decoration:underline",
    "both": "background:#fdd83560;text-decoration:underline dotted",
}
_MARKS = {"static": "s", "dynamic": "D", "both": "b", None: " "}

Run = tuple[str | None, str]
"""A binding time, or `None` outside every expression, and the text that has it."""


@dataclass(frozen=True)
class Listing:
    """One function in one context."""

    title: str
    lines: dict[int, list[Run]]


@dataclass(frozen=True, repr=False)
class ColouredSource:
    listings: list[Listing]

    def _repr_html_(self) -> str:
        parts = ["<p>", " ".join(_span((time, time)) for time in _STYLES), "</p>"]
        for listing in self.listings:
            lines = (
                f'<span style="opacity:0.5">{number:5}</span>  ' + "".join(map(_span, runs))
                for number, runs in listing.lines.items()
            )
            parts += [f"<p><b>{escape(listing.title)}</b></p><pre>", "\n".join(lines), "</pre>"]
        # Jupyter would take the text between two dollar signs for a formula.
        return f'<div class="mathjax_ignore tex2jax_ignore">{"".join(parts)}</div>'

    def __repr__(self) -> str:
        """Under each line, `s` marks what is static, `D` what is dynamic and `b` what is both."""
        lines = []
        for listing in self.listings:
            lines.append(listing.title)
            for number, runs in listing.lines.items():
                lines.append(f"{number:5}  " + "".join(text for _, text in runs))
                marks = "".join(it if it.isspace() else _MARKS[time] for time, text in runs for it in text)
                lines += [f"       {marks.rstrip()}"] if marks.strip() else []
        return "\n".join(lines)


def _span(run: Run) -> str:
    time, text = run
    return f'<span title="{time}" style="{_STYLES[time]}">{escape(text)}</span>' if time else escape(text)


def colour(times: pd.DataFrame, contexts: pd.DataFrame, functions: pd.DataFrame, cells: pa.Table) -> ColouredSource:
    """`cells` is `source_lines` as it is spelled in its file."""
    homes = contexts.merge(functions, left_on="function", right_on="id", suffixes=("", "_of_function"))
    home_of = {home["id"]: home for home in homes.to_dict("records")}
    listings = []
    for context, rows in times.groupby("context"):
        home = home_of[context]
        numbers = range(home["start_line"], home["end_line"] + 1)
        is_shown = (pc.field("file") == home["file"]) & (pc.field("line") >= numbers.start)
        shown = cells.filter(is_shown & (pc.field("line") < numbers.stop)).to_pylist()
        texts = dict.fromkeys(numbers, b"") | {row["line"]: unescape(row["text"]) for row in shown}
        lines = dict(_paint(texts, rows[rows.file == home["file_path"]].to_dict("records")))
        listings.append(Listing(f"{home['name']}, context {context} ({home['file_path']})", lines))
    return ColouredSource(listings)


def _paint(texts: dict[int, bytes], expressions: list[dict[Any, Any]]) -> Iterator[tuple[int, list[Run]]]:
    """Each byte takes the time of the innermost expression. Where a macro gives several one place, dynamic wins."""
    paint: dict[int, list[str | None]] = {number: [None] * len(text) for number, text in texts.items()}
    lateness = ["static", "both", "dynamic"].index
    expressions.sort(
        key=lambda it: (it["line"], it["column"], -it["end_line"], -it["end_column"], lateness(it["time"]))
    )
    for it in expressions:
        for number in filter(paint.__contains__, range(it["line"], it["end_line"] + 1)):
            text = texts[number]
            start = max(it["column"] - 1, 0) if number == it["line"] else len(text) - len(text.lstrip())
            end = min(it["end_column"] - 1, len(text)) if number == it["end_line"] else len(text)
            paint[number][start:end] = [it["time"]] * (end - start)
    for number, text in texts.items():
        runs = groupby(zip(paint[number], text, strict=True), key=lambda pair: pair[0])
        yield number, [(time, bytes(byte for _, byte in run).decode(errors="replace")) for time, run in runs]
