"""A folder of tables. Each is read when it is first needed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from pefacts import schema, tsv
from pefacts.errors import PefactsError, unknown_name
from pefacts.source import ColouredSource, colour
from pefacts.views import quoted, views

_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}


def load(folder: str | os.PathLike[str]) -> "Facts":
    """Open a folder that `pefacts extract` or `pefacts analyze -o` wrote."""
    return Facts(folder)


def _plain(value: object) -> object:
    """DuckDB refuses NumPy's numbers, which is what a cell of a DataFrame is."""
    return value.item() if isinstance(value, np.generic) else value


class Facts:
    """`facts["calls"]` or `facts.calls` is a DataFrame, and `facts.sql(query)` runs DuckDB over the same names."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.relations = schema.read_schema(self.folder)
        self._written = self._time_written()
        self._views = views(self.relations)
        self._tables: dict[str, pa.Table] = {}
        self._connection = duckdb.connect()
        self._registered: set[str] = set()

    @property
    def names(self) -> list[str]:
        """The relations, then the views."""
        return [*self.relations, *self._views]

    def arrow(self, relation: str) -> pa.Table:
        if relation not in self._tables:
            self._tables[relation] = tsv.read_table(self.folder, self._relation(relation))
        return self._tables[relation]

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A new DataFrame. Where a column can hold none, its type is one of pandas' nullable integers."""
        if name in self._views:
            return self.sql(f"FROM {quoted(name)} ORDER BY ALL")
        if name not in self.relations:
            raise KeyError(self._unknown("table", name, self.names))
        table = self.arrow(name)
        frame: pd.DataFrame = table.to_pandas()
        for column in self.relations[name].columns:
            if column.none is not None:
                frame[column.name] = table[column.name].to_pandas(types_mapper=_NULLABLE.get)
        return frame

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.names]

    def __repr__(self) -> str:
        return f"<Facts of {self.folder}: {', '.join(self.relations)}>"

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> pd.DataFrame:
        """Run a DuckDB query. Only the tables whose names occur in it are read."""
        words = set(re.findall(r"\w+", query.lower()))
        self._register(name for name in self.names if name in words)
        if isinstance(parameters, Mapping):
            return self._connection.execute(query, {name: _plain(it) for name, it in parameters.items()}).df()
        return self._connection.execute(query, [_plain(it) for it in parameters]).df()

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection that has every relation and view."""
        self._register(self.names)
        return self._connection

    def describe(self, relation: str) -> pd.DataFrame:
        """A relation's columns, with their types and meanings."""
        columns = self._relation(relation).columns
        rows = [(it.name, it.type, it.references or ", ".join(it.choices), it.meaning) for it in columns]
        return pd.DataFrame(rows, columns=["column", "type", "values", "meaning"])

    def source(self, function: str | None = None, context: int | None = None) -> ColouredSource:
        """The source coloured by binding time: of one function, of one context, or else of every context."""
        if "binding_times" not in self.relations:
            raise PefactsError(f"{self.folder} has no binding times; `pefacts analyze --bta` writes them")
        query = """FROM binding_times WHERE function = coalesce($function, function)
                   AND context = coalesce($context, context)"""
        times = self.sql(query, {"function": function, "context": context})
        if times.empty and function is not None and function not in (known := set(self["binding_times"].function)):
            raise PefactsError(unknown_name("analyzed function", function, known))
        if times.empty and context is not None:
            raise PefactsError(f"there is no context {context}" + (f" of `{function}`" if function else ""))
        # Columns count bytes, so the lines are taken before they are decoded.
        lines = tsv.read_cells(self.folder, self._relation("source_lines"))
        return colour(times, self["named_contexts"], self["named_functions"], lines)

    def _relation(self, name: str) -> schema.Relation:
        if name in self._views:
            raise KeyError(f"`{name}` is a view, which `facts[NAME]` and `facts.sql` read")
        if name not in self.relations:
            raise KeyError(self._unknown("relation", name, self.relations))
        if self._time_written() != self._written:
            # The ids of one run mean nothing in the tables of another.
            raise PefactsError(f"{self.folder} has been written again since it was opened; load it again")
        return self.relations[name]

    def _unknown(self, kind: str, name: str, known: Iterable[str]) -> str:
        return f"{unknown_name(kind, name, known)} (the tables of an analysis need its option, such as `--points-to`)"

    def _time_written(self) -> int:
        try:
            return (self.folder / schema.FILE_NAME).stat().st_mtime_ns
        except OSError as error:
            raise PefactsError(f"{self.folder} can no longer be read: {error.strerror}") from None

    def _register(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._registered:
                continue
            if view := self._views.get(name):
                self._register(view.needs)
                self._connection.execute(f"CREATE TEMP VIEW {quoted(name)} AS {view.query}")
            else:
                self._connection.register(name, self.arrow(name))
            self._registered.add(name)
