"""One relation's file as a typed Arrow table. No type is guessed, so a variable named `NULL` or `t` stays a name."""

import re
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pefacts.errors import PefactsError
from pefacts.schema import Column, Relation

_TYPES = {"integer": pa.int64(), "id": pa.int32(), "boolean": pa.bool_(), "text": pa.string(), "choice": pa.string()}
_ESCAPE = re.compile(rb"\\(?:x[0-9a-fA-F]{2}|[tnr\\])")
_BYTES = {rb"\t": b"\t", rb"\n": b"\n", rb"\r": b"\r", rb"\\": b"\\"}
_BLOCK_SIZE = 1 << 22


def unescape(cell: str) -> bytes:
    return _ESCAPE.sub(lambda match: _BYTES.get(match[0]) or bytes([int(match[0][2:], 16)]), cell.encode())


def read_table(folder: Path, relation: Relation) -> pa.Table:
    cells = read_cells(folder, relation)
    return pa.table({column.name: _decode(cells[column.name], column) for column in relation.columns})


def read_cells(folder: Path, relation: Relation) -> pa.Table:
    """The table as it is spelled: text is still escaped, and none is still a number."""
    path = folder / f"{relation.name}.tsv"
    try:
        try:
            table = _parse(path, relation, csv.ReadOptions(block_size=_BLOCK_SIZE))
        except pa.ArrowInvalid:
            # A row may be longer than a block. Failing that, only the serial reader says which row is wrong.
            whole = min(path.stat().st_size + 1, 2**31 - 1)
            table = _parse(path, relation, csv.ReadOptions(block_size=whole, use_threads=False))
    except (OSError, pa.ArrowException) as error:
        raise PefactsError(f"{path}: {error}") from None
    if any(cells.null_count for cells in table.columns):
        # A spreadsheet saves empty rows as rows of empty cells.
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    for column in relation.columns:
        cells = table[column.name]
        if cells.null_count:
            raise PefactsError(f"{path}: row {_row(pc.is_null(cells))} has no `{column.name}`")
        if column.choices and not set(pc.unique(cells).to_pylist()) <= set(column.choices):
            row = _row(pc.invert(pc.is_in(cells, pa.array(column.choices))))
            raise PefactsError(f"{path}: in row {row}, `{column.name}` is none of {', '.join(column.choices)}")
    return table


def _parse(path: Path, relation: Relation, options: csv.ReadOptions) -> pa.Table:
    conversion = csv.ConvertOptions(
        column_types={column.name: _TYPES[column.type] for column in relation.columns},
        include_columns=relation.column_names,
        null_values=[""],
        strings_can_be_null=True,
        true_values=["yes"],
        false_values=["no"],
    )
    return csv.read_csv(path, options, csv.ParseOptions(delimiter="\t"), conversion)


def _row(is_wrong: pa.ChunkedArray) -> int:
    """The first wrong row, where the heading is row 1."""
    return int(pc.index(is_wrong, True).as_py()) + 2


def _decode(cells: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    if column.none is not None:
        return pc.if_else(pc.equal(cells, column.none), None, cells)
    if column.type == "text":
        return pa.chunked_array(map(_decode_text, cells.chunks), pa.string())
    if column.choices:
        words = pa.array(column.choices)
        indices = pc.index_in(cells, words).cast(pa.int16()).combine_chunks()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, words)])
    return cells


def _decode_text(cells: pa.Array) -> pa.Array:
    is_escaped = pc.match_substring(cells, "\\")
    texts = [unescape(cell).decode(errors="backslashreplace") for cell in cells.filter(is_escaped).to_pylist()]
    return pc.replace_with_mask(cells, is_escaped, pa.array(texts, pa.string())) if texts else cells
