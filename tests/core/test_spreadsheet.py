import csv

import polars as pl

from firstlight.output.spreadsheet import write_csv


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    safe = ["a=b", "007", 'a;=1,"b"', "Zoë"]
    write_csv(pl.DataFrame({"user": risky + safe, "score": -1.5}), tmp_path / "users.csv")
    with (tmp_path / "users.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert rows == [["user", "score"], *(["'" + text, -1.5] for text in risky), *([text, -1.5] for text in safe)]
