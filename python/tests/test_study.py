import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow.dataset
import pytest
from distributed import Client, LocalCluster

import pefacts
from pefacts import study


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, scheduler_kwargs={"allowed_failures": 0}
    )
    with cluster, Client(cluster) as client:
        yield client


def project(folder: Path, function: str) -> Path:
    path = folder / f"{function}.c"
    path.write_text(f"void {function}(void) {{}}\nint main(void) {{ {function}(); }}\n")
    return path


def compiler(folder: Path, script: str) -> str:
    path = folder / "compiler"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"--cc={path}"


def test_a_failure_is_a_row_and_a_second_run_resumes(client: Client, tmp_path: Path) -> None:
    projects = {name: project(tmp_path, name) for name in ("one", "two", "broken")}
    projects["broken"].write_text('#include "missing.h"\n')
    output = tmp_path / "study"
    first = study.run(client, projects, output).set_index("project")
    assert first.status.to_dict() == {"one": "done", "two": "done", "broken": "failed"}
    assert "missing.h" in first.message["broken"]

    # If `one` ran again, it would fail. `two` looks as if its run had been interrupted.
    projects["one"].unlink()
    (output / "runs/project=two/part.parquet").unlink()
    assert study.connect(output).sql("SELECT project FROM calls").fetchall() == [("one",)]
    project(tmp_path, "broken")
    assert set(study.run(client, projects, output).status) == {"done"}
    calls = study.connect(output).sql("SELECT project, callee FROM calls ORDER BY 1").fetchall()
    assert calls == [(name, name) for name in sorted(projects)]

    third = study.run(client, projects, output, relations=["functions"]).set_index("project")
    assert third.status["one"] == "failed"
    assert sorted(str(path.relative_to(output).parent) for path in output.rglob("*.parquet")) == [
        *(f"functions/project={name}" for name in ("broken", "two")),
        *(f"runs/project={name}" for name in ("broken", "one", "two")),
    ]


def test_names_and_values_survive_parquet(client: Client, awkward: Path, tmp_path: Path) -> None:
    names, output = ["007", "NULL", "a/../b=c d%20'é", "2024-01-01"], tmp_path / "it's [odd]"
    study.run(client, dict.fromkeys(names, awkward), output, relations=["globals"])
    rows = study.connect(output).sql("SELECT project FROM globals WHERE name = 'NULL' AND function IS NULL").fetchall()
    assert sorted(name for (name,) in rows) == sorted(names)
    table = pyarrow.dataset.dataset(output / "globals", partitioning="hive").to_table()
    assert set(table["project"].to_pylist()) == set(names)
    assert table.num_rows == len(names) * len(pefacts.analyze(awkward, "--points-to").globals)


def test_a_project_that_takes_too_long_is_a_row(client: Client, tmp_path: Path) -> None:
    slow = [project(tmp_path, "slow"), compiler(tmp_path, "exec sleep 3")]
    runs = study.run(client, {"slow": slow}, tmp_path / "study", seconds=0.2)
    assert runs.message.tolist() == ["pefacts did not finish within 0.2 s"]


def test_a_project_that_kills_its_worker_is_a_row(client: Client, tmp_path: Path) -> None:
    workers = " ".join(map(str, client.run(os.getpid).values()))
    kill_own_worker = (
        f"read _ _ _ parent _ </proc/$PPID/stat; for it in {workers}; do [ $it = $parent ] && kill -9 $it; done"
    )
    fatal = [project(tmp_path, "fatal"), compiler(tmp_path, kill_own_worker)]
    runs = study.run(client, {"fatal": fatal}, tmp_path / "study")
    assert runs.message[0].startswith("KilledWorker")
    assert study.run(client, {"sound": project(tmp_path, "sound")}, tmp_path / "study").status.tolist() == ["done"]


def test_one_option_needs_no_list_and_the_output_must_be_a_folder(client: Client, tmp_path: Path) -> None:
    projects = {"one": project(tmp_path, "one")}
    runs = study.run(client, projects, tmp_path / "study", options="--points-to", relations="calls")
    assert list(runs.status) == ["done"]
    assert study.connect(tmp_path / "study").sql("SELECT callee FROM calls").fetchall() == [("one",)]
    with pytest.raises(pefacts.PefactsError, match="cannot make the folder"):
        study.run(client, projects, projects["one"])
