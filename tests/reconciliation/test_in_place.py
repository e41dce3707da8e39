"""Two sides in one database are counted there, with the answers that fetching every row gives."""

import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.reconciliation.diff import in_place
from airflow_provider_integrity.report.wording import partition_sentence
from tests.support.cases import nonzero_totals
from tests.support.damaged_pairs import KEY, REPEATED, SPECS, UNIQUE, create_pair, damaged_rows, findings
from tests.support.type_samples import create_samples, families_on

COUNTING = "Counting the differences on the server"
JOINING = ("postgres", "trino", "spark")


def counted(sides, spec, **options):
    """And whether the server's answer stood."""
    stages = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_place, "_FEW_ROWS", 0)
        patch.setattr(in_place, "_MOVED_PER_LISTED", 0)
        result = reconcile(*sides, spec, settings=Settings(on_progress=stages.append), **options)
    assert not [warning for warning in result.warnings if "could not join" in warning]
    return result, COUNTING in stages and "Fetching the suspect rows" not in stages


def cases():
    for engine in JOINING:
        for spec in SPECS:
            for name, fates in {"unique": UNIQUE, "repeated": REPEATED}.items():
                is_sample = engine == "postgres" or (spec, name) == ("strict", "repeated")
                yield pytest.param(
                    engine, spec, fates, id=f"{engine}-{spec}-{name}", marks=[pytest.mark.slow] * (not is_sample)
                )


@pytest.mark.parametrize(("engine", "spec", "fates"), list(cases()))
def test_the_server_finds_what_the_workspace_does(new_database, engine, spec, fates):
    rows = damaged_rows(f"{spec} {len(fates)}", fates, null_keys=fates is REPEATED)
    if spec in ("tolerant", "relative"):  # the server leaves these to the workspace
        rows = [[["5" if cell in ("1e-300", "1e300") else cell for cell in row] for row in own] for own in rows]
    sides = create_pair(new_database(engine), rows)
    result, stood = counted(sides, SPECS[spec])
    assert stood == (spec != "lenient_text")
    left_out = {"few_listed": ["patterns"]}.get(spec, [])
    plain = reconcile(*create_pair(new_database("duckdb"), rows), SPECS[spec])
    assert findings(result, *left_out) == findings(plain, *left_out)


@pytest.mark.parametrize("engine", ["postgres", pytest.param("trino", marks=pytest.mark.slow), "spark"])
def test_each_type_is_told_apart_and_shown_alike(new_database, engine):
    create_samples(database := new_database(engine))
    sides = Side(database.url, "original"), Side(database.url, "shifted")
    flat = [f"c_{one.name}" for one in families_on(engine) if not any(text[:1] in "[{" for text in one.values if text)]
    spec = {"key": "id", "columns": [name for name in flat if "json" not in name]}
    result, stood = counted(sides, spec)
    assert stood
    assert findings(result) == findings(reconcile(*sides, spec))


@pytest.mark.parametrize("engine", ["postgres", pytest.param("trino", marks=pytest.mark.slow), "spark"])
def test_the_totals_are_exact_past_the_limit_and_only_listed_rows_move(new_database, engine):
    numbers = {"postgres": "generate_series(1, 9000) AS r(id)", "trino": "UNNEST(sequence(1, 9000)) AS r(id)"}
    rows = numbers.get(engine, "range(1, 9001)")
    url = new_database(engine).url
    source = Side(url, query=f"SELECT id, id % 7 AS a FROM {rows}")
    target = Side(url, query=f"SELECT id, id % 7 + 1 AS a FROM {rows} WHERE id <= 8000")
    result = reconcile(source, target, key="id", max_keys=50, max_rows_moved=500)
    assert (nonzero_totals(result), result.totals_complete) == ({"drifted": 8000, "missing": 1000}, True)
    assert (result.source.rows_moved, result.target.rows_moved, result.truncated) == (50, 50, True)
    assert [one.key["id"] for one in result.differences] == list(range(1, 51))
    assert [one.sentence for one in result.patterns] == [
        "All 1,000 missing keys form one unbroken range of id.",
        "a is higher by one amount, in all 50 listed rows where it differs.",
    ]


@pytest.fixture
def numbers(postgres):
    return lambda outputs, rest="": Side(
        postgres.url, query=f"SELECT {outputs} FROM generate_series(1, 3000) AS r(i) {rest}"
    )


@pytest.mark.parametrize(
    ("outputs", "rest", "totals", "first"),
    [
        ("i AS id, i AS v", ", generate_series(1, 2) AS twice", {"duplicated": 3000}, 1),
        ("i AS id, i + (i > 2100)::int AS v", "", {"drifted": 900}, 2101),
        ("i AS id, i + (i = 1 OR i > 2500)::int AS v", "", {"drifted": 501}, 1),
        ("-(i / 2) AS id, i AS v", "", {"missing": 3000, "extra": 1501}, -1500),
        ("NULLIF(i, i) AS id, i AS v", "", {"missing": 3000, "extra": 1}, 1),
    ],
    ids=["loaded_twice", "a_clean_start", "a_thin_start", "extra_keys_that_repeat", "null_keys"],
)
def test_damage_of_any_shape_is_counted(numbers, outputs, rest, totals, first):
    result = reconcile(numbers("i AS id, i AS v"), numbers(outputs, rest), key="id", max_keys=10, max_rows_moved=20)
    assert (nonzero_totals(result), result.totals_complete) == (totals, True)
    assert (len(result.differences), result.differences[0].key["id"]) == (10, first)
    assert ("loaded_twice" in [one.name for one in result.patterns]) == ("duplicated" in totals)


def test_a_tolerance_and_an_allowance_are_judged_with_no_row_moved(numbers):
    sides = numbers("i AS id, i AS v"), numbers("i AS id, i + 1 + (i % 3 = 0)::int AS v")
    spec = {"key": "id", "rules": {"v": {"tolerance": 1}}, "max_rows_moved": 0}
    result = reconcile(*sides, spec)
    assert (result.verdict, nonzero_totals(result), result.differences) == ("divergent", {"drifted": 1000}, [])
    assert reconcile(*sides, {**spec, "allow": {"drifted": 1000}}).passed
    assert reconcile(*sides, {**spec, "rules": {"v": {"tolerance": 2}}}).passed


def test_a_call_that_is_too_close_for_the_server_is_left_to_the_workspace(numbers):
    sides = numbers("i AS id, i::float8 AS v"), numbers("i AS id, i + 0.5::float8 AS v")
    result, stood = counted(sides, {"key": "id", "rules": {"v": {"tolerance": 0.5}}})
    assert (result.verdict, stood) == ("match", False)


def test_a_run_that_needs_every_key_fetches_them(postgres, tmp_path):
    sides = create_pair(postgres, damaged_rows(1, UNIQUE))
    assert not counted(sides, KEY, differences_out=tmp_path / "keys.csv")[1]
    assert not counted(sides, KEY, baseline=tmp_path / "known.json", update_baseline=True)[1]


def test_tables_of_one_name_in_two_databases_are_not_joined(new_database):
    rows = damaged_rows(1, UNIQUE)
    source, target = (
        create_pair(new_database("postgres"), [rows[0]] * 2)[0],
        create_pair(new_database("postgres"), rows)[1],
    )
    result, stood = counted((source, target), KEY)
    assert (result.verdict, stood) == ("divergent", False)


def test_a_join_that_the_server_refuses_is_a_warning(postgres, numbers, monkeypatch):
    monkeypatch.setattr(in_place, "_FEW_ROWS", 0)
    monkeypatch.setattr(in_place, "_BAGS", in_place._BAGS.replace("SIGN(", "NO_SUCH_FUNCTION("))
    result = reconcile(numbers("i / 2 AS id, i AS v"), numbers("i / 2 AS id, -i AS v"), key="id")
    assert nonzero_totals(result) == {"drifted": 1501}
    assert [warning for warning in result.warnings if "could not join" in warning]


def test_a_partition_that_rows_only_moved_to_is_not_said_to_differ(numbers):
    sides = numbers("i AS id, i AS v, 1 AS batch"), numbers("i AS id, i + i % 2 AS v, 2 - i % 2 AS batch")
    result, stood = counted(sides, {"key": "id", "partition_by": "batch", "exclude": ["batch"]})
    assert (stood, result.divergent_partitions, result.partitions.confirmed) == (True, ["1", "2"], False)
    assert "max_rows_moved" not in partition_sentence(result, 5)


@pytest.mark.slow
def test_a_query_that_joins_on_nulls_stays_on_its_own_connection(trino):
    rows = "SELECT id, id + {} AS v FROM UNNEST(sequence(1, 3000)) AS r(id)".format
    joining = f"{rows(1)} JOIN (VALUES 1) AS one(n) ON n IS NOT DISTINCT FROM sign(id)"
    sides = Side(trino.url, query=rows(0)), Side(trino.url, query=joining)
    for pair, may_stand in ((sides, False), (sides[::-1], True)):
        result, stood = counted(pair, {"key": "id"})
        assert (nonzero_totals(result), stood) == ({"drifted": 3000}, may_stand)
