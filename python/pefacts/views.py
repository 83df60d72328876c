"""SQL views that join names and places to ids. They follow from the schema, so a new relation gets one too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pefacts.schema import Relation


@dataclass(frozen=True)
class View:
    query: str
    needs: frozenset[str]
    """The relations that it reads."""


# A variable is a set of SSA values, or else memory: a slot or a global.
_VARIABLE_TARGETS = View(
    """
    WITH held AS (
        SELECT "values".variable, NULL AS global, targets FROM points_to JOIN "values" ON "values".id = points_to.value
        UNION
        SELECT slots.variable, objects.global, targets FROM object_contents
        JOIN objects ON objects.id = object_contents.object
        LEFT JOIN slots ON slots.id = objects.slot
    )
    SELECT DISTINCT
        functions.name AS function, coalesce(variables.name, globals.name) AS variable,
        files.path AS file, coalesce(variables.line, globals.line) AS line,
        objects.id AS object, objects.name AS object_name
    FROM held
    LEFT JOIN variables ON variables.id = held.variable
    LEFT JOIN globals ON globals.id = held.global
    LEFT JOIN functions ON functions.id = coalesce(variables.function, globals.function)
    JOIN files ON files.id = coalesce(variables.file, globals.file)
    JOIN target_sets ON target_sets.set = held.targets
    JOIN object_sets ON object_sets.set = target_sets.objects
    JOIN objects ON objects.id = object_sets.object
    """,
    frozenset(
        {"files", "functions", "globals", "slots", "values", "variables"}
        | {"object_contents", "object_sets", "objects", "points_to", "target_sets"}
    ),
)

# The columns to follow from a row of code to its function.
_PATHS_TO_FUNCTION = {
    "values": ("block", "function"),
    "expressions": ("block", "function"),
    "blocks": ("function",),
    "contexts": ("function",),
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def views(relations: Mapping[str, Relation]) -> dict[str, View]:
    """Those that these relations allow."""
    found = {f"named_{name}": view for name in relations if (view := _named(relations[name], relations))}
    found["variable_targets"] = _VARIABLE_TARGETS
    return {name: view for name, view in found.items() if view.needs <= relations.keys()}


def _labels(relation: Relation) -> Iterator[tuple[str, tuple[str, ...]]]:
    """What tells people which row an id means: each label's suffix, and the columns that lead to it."""
    names = relation.column_names
    yield from ((name, (name,)) for name in ("name", "path") if name in names)
    if path := _PATHS_TO_FUNCTION.get(relation.name):
        yield "function", (*path, "name")
        if "line" in names:
            yield from [("file", ("file", "path")), ("line", ("line",)), ("column", ("column",))]


def _named(relation: Relation, relations: Mapping[str, Relation]) -> View | None:
    """The relation with the labels of each id after it. `None` if no id has a label."""
    joins: dict[tuple[str, ...], str] = {}
    needs = {relation.name}

    def select(path: tuple[str, ...]) -> str:
        current, alias = relation, "own"
        for length, step in enumerate(path[:-1], 1):
            current = relations[current.columns[current.column_names.index(step)].references or ""]
            outer, alias = alias, quoted(".".join(path[:length]))
            joins[path[:length]] = f"LEFT JOIN {quoted(current.name)} {alias} ON {alias}.id = {outer}.{quoted(step)}"
            needs.add(current.name)
        return f"{alias}.{quoted(path[-1])}"

    selected = []
    for column in relation.columns:
        selected.append(select((column.name,)))
        if column.references and column.references in relations and column.name != "id":
            for suffix, path in _labels(relations[column.references]):
                if (name := f"{column.name}_{suffix}") not in relation.column_names:
                    selected.append(f"{select((column.name, *path))} AS {quoted(name)}")
    query = f"SELECT {', '.join(selected)} FROM {quoted(relation.name)} own {' '.join(joins.values())}"
    return View(query, frozenset(needs)) if joins else None
