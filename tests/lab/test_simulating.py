import csv
from collections import Counter, defaultdict

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, reconcile
from airflow_provider_integrity.lab import simulate


def by_key(path):
    rows = defaultdict(list)
    for row in duckdb.read_parquet(str(path)).fetchall():
        rows[row[0]].append(row)
    return rows


def truth(simulation):
    with simulation.truth.open() as file:
        return {int(row["order_id"]): row for row in csv.DictReader(file)}


def defect_of(source, target):
    if len(target) != 1:
        return {(): "dropped", (source, source): "duplicated"}[tuple(target)]
    key, customer, amount, status, day = source
    return {
        source: None,
        (key, customer, (amount * 100 + 1) / 100, status, day): "drifted",
        (key, None, amount, status, day): "nulled",
        (key, customer, amount, f"{status} ", day): "whitespace",
    }[target[0]]


@pytest.mark.parametrize(
    ("rows", "rate", "each"),
    [(10_000, 0.0005, 5), (1_999, 0.0005, 0), (100, 0.2, 20), (103, 0.07, 7), (50, 0, 0), (0, 0.1, 0)],
)
def test_the_truth_is_exactly_what_differs(tmp_path, rows, rate, each):
    made = simulate(tmp_path, rows, rate=rate)
    source, target = by_key(made.source), by_key(made.target)
    assert (list(source), set(target) - set(source)) == (list(range(1, rows + 1)), set())
    defects = {key: defect for key, (row,) in source.items() if (defect := defect_of(row, target[key]))}
    assert defects == {key: row["defect"] for key, row in truth(made).items()}
    assert Counter(defects.values()) == Counter(
        dict.fromkeys(["dropped", "duplicated", "drifted", "nulled", "whitespace"], each)
    )


def test_a_reconcile_finds_the_truth(tmp_path):
    made = simulate(tmp_path / "it's new", 20_000)
    result = reconcile(made.source, made.target, made.spec)
    assert result.totals == made.totals == {"missing": 10, "extra": 0, "duplicated": 10, "drifted": 30}
    assert {each.key["order_id"]: (each.kind, "".join(each.columns)) for each in result.differences} == {
        key: (row["kind"], row["column"]) for key, row in truth(made).items()
    }
    assert [aggregate.name for aggregate in result.aggregates] == ["total_amount", "customers"]


def test_the_seed_decides_and_the_defects_are_scattered(tmp_path):
    def data(seed):
        made = simulate(tmp_path, 20_000, seed=seed)
        return made.target.read_bytes(), truth(made)

    first, again, other = data(1), data(1), data(2)
    assert first == again
    assert len(first[1].keys() & other[1].keys()) < 5
    assert {(key - 1) // 2_000 for key, row in first[1].items() if row["defect"] == "dropped"} == set(range(10))


@pytest.mark.parametrize(("rows", "rate", "message"), [(-1, 0, "rows"), (10, 0.21, "20%"), (10, float("nan"), "20%")])
def test_bad_sizes(tmp_path, rows, rate, message):
    with pytest.raises(IntegrityError, match=message):
        simulate(tmp_path, rows, rate=rate)


def test_files_that_are_not_the_labs_are_left_alone(tmp_path):
    (tmp_path / "target.parquet").write_text("mine")
    with pytest.raises(IntegrityError, match="another folder"):
        simulate(tmp_path, 10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
