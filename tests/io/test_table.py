import csv
import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from biofuse.errors import ReadError
from biofuse.io.tables.table import read_table, write_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("table") / "scores.csv"


def test_only_formulas_are_changed(path):
    rows = [("=1+1", -1.5), ("007", np.float32(-2.5)), ("O'Neil", math.nan), ("@home", None), ("-3", -4)]
    write_table(path, ["name", "score"], rows)
    assert path.read_text() == "name,score\n'=1+1,-1.5\n007,-2.5\nO'Neil,\n'@home,\n-3,-4\n"


@given(st.text("=+-@'\",;\t\n a1é名<>", min_size=1, max_size=8).filter(lambda name: name == name.strip()))
@example("'=1")
@example("Zoë")
def test_names_round_trip_and_never_start_a_formula(path, name):
    write_table(path, ["name", "score"], [(name, -1.0)])
    with path.open(encoding="utf-8", newline="") as file:
        written = list(csv.reader(file))[1][0]
    assert written[0] not in "=+-@" or written[1:].isdigit()
    assert read_table(path, ["name", "score"]).records[0].cells == {"name": name, "score": "-1.0"}


def test_numbers_take_either_decimal_mark(path):
    path.write_text("name;score\na;-1,5\nb;\nc;high\n")
    table = read_table(path, ["score"])
    assert [table.number(record, "score") for record in table.records[:2]] == [-1.5, None]
    with pytest.raises(ReadError, match="row 4, column 'score'"):
        table.number(table.records[2], "score")
