"""How closely a baseline watches the gap of a float aggregate."""

import json

import pyarrow as pa
import pytest

from airflow_provider_integrity import reconcile

SPEC = {"key": "id", "exclude": ["v"], "aggregates": [{"name": "total", "expr": "sum(v)"}]}


def run(path, total, gap, **options):
    sides = (pa.table({"id": [1], "v": [value]}) for value in (total, total + gap))
    return reconcile(*sides, SPEC, baseline=path, **options).baseline


@pytest.mark.parametrize(
    ("total", "gap", "verdict"),
    [
        (5e6, 1_000_000.25, "match"),
        (5e6, 1_000_000.2500001, "match"),
        (5e8, 1_000_000.2499999, "match"),
        (5e8, 1_000_000.2500001, "match"),
        (5e6, 1_000_000.26, "divergent"),
        (5e8, 1_000_004.0, "divergent"),
    ],
)
def test_a_gap_is_known_while_only_its_noise_moves(tmp_path, total, gap, verdict):
    run(path := tmp_path / "known.json", 5e6, 1_000_000.25, update_baseline=True)
    assert run(path, total, gap).verdict == verdict


def test_a_gap_that_release_1_0_recorded_is_still_known(tmp_path):
    run(path := tmp_path / "known.json", 5e6, 1_000_000.25, update_baseline=True)
    document = json.loads(path.read_text())
    [group] = document["groups"]
    del group["extents"]
    group["entries"] = dict.fromkeys(group["entries"], "ce4504754de690beedfa")
    path.write_text(json.dumps(document))
    assert [run(path, 5e6, gap).verdict for gap in (1_000_000.25, 1_000_100.0)] == ["match", "divergent"]
