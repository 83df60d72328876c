"""`schema.json`: each relation's columns, types and meaning."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pefacts.errors import PefactsError

FILE_NAME = "schema.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """`integer`, `boolean`, `text`, `choice` or `id`."""
    meaning: str
    references: str | None
    """For an id, the relation whose first column holds it."""
    choices: tuple[str, ...]
    none: int | None
    """The number that stands for a missing value, if there can be one."""


@dataclass(frozen=True)
class Relation:
    name: str
    meaning: str
    columns: tuple[Column, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def read_schema(folder: Path) -> dict[str, Relation]:
    path = folder / FILE_NAME
    try:
        schema = json.loads(path.read_bytes())
        if (schema["format"], schema["version"]) != ("pefacts", FORMAT_VERSION):
            found = f"version {schema['version']} of {schema['format']}"
            raise PefactsError(f"{path}: this is {found}, and this package reads version {FORMAT_VERSION} of pefacts")
        return {
            relation["name"]: Relation(relation["name"], relation["meaning"], tuple(map(_column, relation["columns"])))
            for relation in schema["relations"]
        }
    except OSError as error:
        raise PefactsError(f"{path}: {error.strerror}; `pefacts extract -o {folder}` writes this folder") from None
    except (ValueError, KeyError, TypeError) as error:
        raise PefactsError(f"{path}: this is not a schema that pefacts wrote ({error!r})") from None


def _column(column: dict[str, Any]) -> Column:
    choices = tuple(choice["word"] for choice in column.get("choices", ()))
    return Column(
        column["name"], column["type"], column["meaning"], column.get("references"), choices, column.get("none")
    )
