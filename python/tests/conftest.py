"""The tests run the `pefacts` command that `$PEFACTS` names, or else the installed one."""

from pathlib import Path

import pytest

from pefacts import command

# Names that readers take for missing values, booleans and formulas, and text with every kind of escape.
AWKWARD = b"""int NULL, nan, t, f;
int *chosen = &t;
static const char *text = "=\\"a\\tb\\\\\\n";
int minus =
-1;
int twice(int *p) { return *p * 2; }
int (*handler)(int *) = twice;
int power(int base, int n) {
\tint result = 1; /* caf\xe9 <b> */ int *q = n ? &nan : chosen;
\twhile (n-- > 0) result *= base;
\treturn result + handler(q) + text[0] + (long)((char *)q - 1 < (char *)&f);
}
char *before = (char *)&NULL - 1;
"""


@pytest.fixture(scope="session")
def awkward(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("source") / "awkward.c"
    path.write_bytes(AWKWARD)
    return path


@pytest.fixture(scope="session")
def folder(awkward: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("it's [odd]")
    command.run(["analyze", awkward, "--points-to", "--side-effects", "-o", path])
    return path
