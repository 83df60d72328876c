"""pefacts over many projects on a Dask cluster, with the results as partitioned Parquet.

A study is a folder with `RELATION/project=NAME/part.parquet` for each relation and project. The relation `runs` says
how each project went. Its row is written last, so a project without one is unfinished.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, as_completed

from pefacts import command, schema, tsv
from pefacts.command import Argument
from pefacts.errors import PefactsError, unknown_name
from pefacts.views import quoted

_RUNS = "runs"
_PART = "part.parquet"
_RUN_COLUMNS = pa.schema(
    [("status", pa.string()), ("message", pa.string()), ("seconds", pa.float64()), ("request", pa.string())]
)


def run(
    client: Client,
    projects: Mapping[str, Argument | Sequence[Argument]],
    output: Argument,
    options: str | Sequence[str] = ("--points-to",),
    relations: str | Collection[str] | None = None,
    seconds: float | None = None,
) -> pd.DataFrame:
    """Run `pefacts analyze OPTIONS ARGUMENTS` for each project, and return their rows of `runs`.

    `projects` maps each name to its input, or to a list of arguments. `relations` limits what is kept, and `seconds`
    the time for one project. A project that has already succeeded with the same request is not run again. The workers
    must see the inputs and `output` under the same paths.
    """
    if "" in projects:
        raise PefactsError("a project's name cannot be empty")
    folder, kept = Path(output).absolute(), None if relations is None else sorted(_words(relations))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PefactsError(f"cannot make the folder {folder}: {error.strerror}") from None
    jobs = [
        _Job(name, folder, [*_words(options), *_arguments(given)], kept, seconds) for name, given in projects.items()
    ]
    pending = {client.submit(job.run, pure=False): job for job in jobs if not job.is_done()}
    for future in as_completed(pending):  # type: ignore[no-untyped-call]
        try:
            future.result()
        except Exception as error:
            # The job could not speak for itself: its worker died, say, or ran out of memory.
            pending[future].fail(f"{type(error).__name__}: {error}", None)
    rows = [{"project": job.name, **pq.ParquetFile(job.part(_RUNS)).read().to_pylist()[0]} for job in jobs]
    return pd.DataFrame(rows, columns=["project", *_RUN_COLUMNS.names])


def connect(output: Argument) -> duckdb.DuckDBPyConnection:
    """A DuckDB connection with one view for each relation of a study. Each has the column `project`."""
    folder, connection = Path(output).absolute(), duckdb.connect()
    if not (folder / _RUNS).is_dir():
        raise PefactsError(f"{folder} holds no study")
    finished = {part.parent.name for part in (folder / _RUNS).glob(f"project=*/{_PART}")}
    for relation in sorted(folder.iterdir()):
        parts = [str(part) for part in sorted(relation.glob(f"project=*/{_PART}")) if part.parent.name in finished]
        if parts:
            files = f"read_parquet([{', '.join(map(_literal, parts))}], hive_types = {{'project': VARCHAR}})"
            connection.execute(f"CREATE VIEW {quoted(relation.name)} AS FROM {files}")
    return connection


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _words(given: str | Collection[str]) -> list[str]:
    """A string is one word, and not a list of letters."""
    return [given] if isinstance(given, str) else list(given)


def _arguments(given: Argument | Sequence[Argument]) -> list[str]:
    """A worker has a working folder of its own, so what is known to be a path is made absolute."""
    words = [Path(given)] if isinstance(given, str | os.PathLike) else given
    return [word if isinstance(word, str) else str(Path(word).absolute()) for word in words]


@dataclass(frozen=True)
class _Job:
    name: str
    folder: Path
    arguments: list[str]
    relations: list[str] | None
    seconds: float | None

    @property
    def request(self) -> str:
        return json.dumps({"arguments": self.arguments, "relations": self.relations})

    def part(self, relation: str) -> Path:
        name = quote(self.name, safe="")
        # DuckDB reads the word as a missing value.
        name = f"%{ord(name[0]):X}{name[1:]}" if name.upper() == "NULL" else name
        return self.folder / relation / f"project={name}" / _PART

    def is_done(self) -> bool:
        path = self.part(_RUNS)
        rows = pq.ParquetFile(path).read().to_pylist() if path.exists() else []
        return any((row["status"], row["request"]) == ("done", self.request) for row in rows)

    def run(self) -> None:
        start = time.perf_counter()
        self.clear()
        try:
            report = self.export()
        except PefactsError as error:
            self.fail(str(error), time.perf_counter() - start)
        else:
            self.record("done", report, time.perf_counter() - start)

    def export(self) -> str:
        """Returns what the command reported."""
        with tempfile.TemporaryDirectory(prefix="pefacts-") as scratch:
            report = command.run(["analyze", "-o", scratch, *self.arguments], self.seconds).stderr.strip()
            present = schema.read_schema(Path(scratch))
            for name in present if self.relations is None else self.relations:
                if name not in present:
                    raise PefactsError(unknown_name("relation", name, present))
                self.write(name, tsv.read_table(Path(scratch), present[name]))
        return report

    def fail(self, message: str, seconds: float | None) -> None:
        self.clear()
        self.record("failed", message, seconds)

    def record(self, status: str, message: str, seconds: float | None) -> None:
        self.write(_RUNS, pa.table([[status], [message], [seconds], [self.request]], schema=_RUN_COLUMNS))

    def write(self, relation: str, table: pa.Table) -> None:
        path = self.part(relation)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Readers of partitioned folders pass over names that start with a dot.
        unfinished = path.with_name(".unfinished")
        pq.write_table(table, unfinished, compression="zstd")
        unfinished.replace(path)

    def clear(self) -> None:
        """Removes what earlier attempts wrote, starting with the row that vouches for the rest."""
        for relation in [_RUNS, *(path.name for path in self.folder.glob("*"))]:
            if self.part(relation).parent.is_dir():
                shutil.rmtree(self.part(relation).parent)
