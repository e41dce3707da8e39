"""`integrity lab`, driven by the commands that it suggests."""

from pathlib import Path

import duckdb


def suggested(outcome):
    assert outcome.code == 0
    return outcome.out.splitlines()[-1].removeprefix("  integrity ")


def test_simulate_then_reconcile(integrity):
    made = integrity("lab simulate --rows 4,000")
    assert "2 missing, 2 duplicated, 6 drifted" in made.out
    outcome = integrity(f"{suggested(made)} --json-out -")
    assert outcome.report["totals"] == {"missing": 2, "extra": 0, "duplicated": 2, "drifted": 6}
    assert integrity(suggested(integrity("lab simulate --rows 4000 --rate 0"))).code == 0


def test_seed_corrupt_and_evaluate(integrity):
    corrupt = suggested(integrity("lab seed --members 30 --database shop.duckdb"))
    evaluate = suggested(integrity(f"{corrupt} --copies 2 --only flag_off"))
    assert "--force" in integrity(corrupt).err
    outcome = integrity(f"{evaluate} --json-out -")
    assert (outcome.code, outcome.report["defects"], outcome.report["recall"]) == (0, 6, 1)
    assert "current_flag_mismatch 6 6 0 0 1.000 1.000" in " ".join(outcome.err.split())

    with duckdb.connect("shop.duckdb") as database:
        database.execute("UPDATE dim_customer SET is_current = valid_to IS NULL")
    outcome = integrity(evaluate)
    assert outcome.code == 1
    assert outcome.out.count("missed: current_flag_mismatch dim_customer") == 2

    conventions = Path("shop.yml").read_text()
    assert (integrity(f"{evaluate} --json-out shop.yml").code, Path("shop.yml").read_text()) == (3, conventions)
