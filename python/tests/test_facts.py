import gc
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pytest

import pefacts
from pefacts import PefactsError, command


def edited(folder: Path, copy: Path, name: str, edit: Callable[[bytes], bytes]) -> Path:
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    (copy / name).write_bytes(edit((folder / name).read_bytes()))
    return copy


def test_names_stay_names(folder: Path) -> None:
    facts = pefacts.load(folder)
    assert {"NULL", "nan", "t", "f"} <= set(facts.globals["name"])
    assert facts.sql("SELECT name FROM globals WHERE name IN ('t', 'f') ORDER BY 1")["name"].tolist() == ["f", "t"]


def test_text_is_unescaped(folder: Path, awkward: Path) -> None:
    facts = pefacts.load(folder)
    assert facts.strings.text.tolist() == ['="a\tb\\\n']
    assert facts.source_lines.text.tolist() == awkward.read_text(errors="backslashreplace").splitlines()


def test_random_lines_come_back_as_they_were(tmp_path: Path) -> None:
    chance = random.Random(1)
    pieces = ["\\", "x41", "t", "n", '"', "\t", "\x01", "é", "=", "@", "-", "NULL", " ", "'", ","]
    lines = ["".join(chance.choices(pieces, k=chance.randint(1, 8))) + "." for _ in range(500)] + ["x" * 10_000_000]
    (tmp_path / "a.c").write_text("\n".join(["/*", *lines, "*/ int a;"]))
    assert pefacts.analyze(tmp_path / "a.c", "--points-to").source_lines.text.tolist()[1:-1] == lines


def test_columns_are_typed(folder: Path) -> None:
    facts = pefacts.load(folder)
    assert facts.globals.function.isna().all() and facts.globals.function.dtype == "Int32"
    assert facts.globals.is_defined.dtype == bool
    assert facts.calls.kind.cat.categories.tolist() == ["direct", "indirect", "callback"]
    assert -1 in facts.initial_addresses.addend.tolist()
    assert facts.alias_checks.empty and facts.alias_checks.line.dtype == "int64"
    assert facts.describe("calls").set_index("column").loc["kind", "values"] == "direct, indirect, callback"


def test_every_table_and_view_has_all_its_rows(folder: Path) -> None:
    facts = pefacts.load(folder)
    for name in facts.relations:
        rows = (folder / f"{name}.tsv").read_bytes().count(b"\n") - 1
        for table in {name, f"named_{name}"} & set(facts.names):
            assert len(facts[table]) == rows
            assert facts.connection.sql(f'SELECT count(*) FROM "{table}"').fetchall() == [(rows,)]


def test_views_join_names_and_places(folder: Path) -> None:
    facts = pefacts.load(folder)
    [edge] = facts.named_call_edges.itertuples()
    assert (edge.site_function, edge.site_line, edge.callee_name, edge.kind) == ("power", 11, "twice", "indirect")
    assert edge.site_file.endswith("awkward.c")
    targets = facts.variable_targets.groupby("variable").object_name.agg(set)
    assert {"nan", "t"} <= targets["q"] and "t" in targets["chosen"] and "twice" in targets["handler"]


def test_binding_times_are_marked_at_the_right_bytes(awkward: Path) -> None:
    facts = pefacts.analyze(awkward, "--bta", "--entry", "power", "--static", "n")
    lines = facts.source("power").listings[0].lines
    assert ("static", "n-- > 0") in lines[10]
    assert any(time == "dynamic" and text.endswith("*= base") for time, text in lines[10])
    assert [text for time, text in lines[9] if time == "static"][:2] == ["1", "n"]
    page = facts.source()._repr_html_()
    assert "&lt;b&gt;" in page and '">n-- &gt; 0</span>' in page
    assert "\n       \t       sss s s " in repr(facts.source("power"))
    with pytest.raises(PefactsError, match="did you mean `power`"):
        facts.source("powr")


def test_a_table_that_a_spreadsheet_saved_reads_the_same(folder: Path, tmp_path: Path) -> None:
    def save(text: bytes) -> bytes:
        empty_row = b"\t" * text.partition(b"\n")[0].count(b"\t") + b"\n"
        return b"\xef\xbb\xbf" + (text.replace(b"\ttwice", b'\t"twice"') + empty_row + b"\n").replace(b"\n", b"\r\n")

    saved = pefacts.load(edited(folder, tmp_path, "functions.tsv", save))
    pd.testing.assert_frame_equal(saved.functions, pefacts.load(folder).functions)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("calls.tsv", b"\t11\t", b"\televen\t", "calls.tsv.*Row #2.*eleven"),
        ("calls.tsv", b"\t11\t", b"\t\t", "calls.tsv: row 2 has no `line`"),
        ("calls.tsv", b"\t11\t", b"\t", "calls.tsv.*Row #2: Expected"),
        ("calls.tsv", b"indirect", b"far", "calls.tsv: in row 2, `kind` is none of direct"),
        ("calls.tsv", b"caller", b"from", "calls.tsv.*caller"),
        ("schema.json", b'"version": 1', b'"version": 99', "version 99"),
        ("schema.json", b"{", b"", "not a schema"),
    ],
)
def test_damage_is_located(folder: Path, tmp_path: Path, name: str, old: bytes, new: bytes, message: str) -> None:
    with pytest.raises(PefactsError, match=message):
        pefacts.load(edited(folder, tmp_path, name, lambda text: text.replace(old, new)))["calls"]


def test_mistakes_get_advice(folder: Path, tmp_path: Path) -> None:
    with pytest.raises(PefactsError, match="pefacts extract"):
        pefacts.load(tmp_path)
    with pytest.raises(AttributeError, match="did you mean `functions`"):
        _ = pefacts.load(folder).function
    with pytest.raises(PefactsError, match="--bta"):
        pefacts.load(folder).source()
    with pytest.raises(PefactsError, match=r"missing\.c"):
        pefacts.analyze(tmp_path / "missing.c", "--points-to")


def test_tables_of_two_runs_are_never_mixed(awkward: Path, tmp_path: Path) -> None:
    command.run(["extract", awkward, "-o", tmp_path / "out"])
    facts = pefacts.load(tmp_path / "out")
    command.run(["extract", awkward, "-o", tmp_path / "out"])
    with pytest.raises(PefactsError, match="load it again"):
        facts["functions"]


def test_temporary_tables_go_with_their_reader(awkward: Path) -> None:
    folder = pefacts.analyze(awkward, "--points-to").folder
    gc.collect()
    assert not folder.exists()


def test_numbers_can_be_arguments_and_parameters(awkward: Path) -> None:
    facts = pefacts.analyze(awkward, "--bta", "--entry", "power", "-j", 1)
    first = facts.functions.iloc[0]
    assert facts.sql("SELECT name FROM functions WHERE id = ?", [facts.functions.id[0]]).name[0] == first["name"]
    assert "power, context 0" in repr(facts.source(context=facts.contexts.id[0]))


def test_messages_have_no_colours_in_jupyter(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    with pytest.raises(PefactsError, match=r"^error: "):
        pefacts.analyze("missing.c")


def test_what_is_not_there_is_explained(folder: Path, tmp_path: Path) -> None:
    facts = pefacts.load(shutil.copytree(folder, tmp_path / "copy"))
    with pytest.raises(AttributeError, match="need its option"):
        _ = facts.binding_times
    with pytest.raises(KeyError, match="is a view"):
        facts.arrow("variable_targets")
    shutil.rmtree(facts.folder)
    with pytest.raises(PefactsError, match="can no longer be read"):
        _ = facts.functions
