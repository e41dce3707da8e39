"""The benchmark checks its answers and writes its page. Speed itself is measured there, never here."""

import shutil

import pytest

from airflow_provider_integrity.lab import simulate
from benchmark import targets
from benchmark.answers import CLEAN
from benchmark.files_suite import planted_keys
from benchmark.measuring import ROOT, Bench, Measurement
from benchmark.publishing import publish


def test_an_answer_is_held_against_the_truth(tmp_path):
    pair, bench = simulate(tmp_path, 4000), Bench(tmp_path, runs=1)
    sides = {"source": pair.source, "target": pair.target, "spec": pair.spec}
    assert len(bench.measure("pair", "integrity", "ours:reconcile", planted_keys(pair), **sides).seconds) == 1
    with pytest.raises(SystemExit, match="wrong answer: 10 keys"):
        bench.measure("pair", "integrity", "ours:reconcile", CLEAN, **sides)


def test_the_page_gets_medians_and_marks_a_missed_target(tmp_path):
    (tmp_path / "benchmark").mkdir()
    (tmp_path / "docs/images").mkdir(parents=True)
    shutil.copy(ROOT / "docs/benchmarks.md", tmp_path / "docs")
    measurements = [
        Measurement(targets.CLEAN, "integrity", [1, 2, 9], 100),
        Measurement(targets.CLEAN, "three queries", [2], 100),
        Measurement(targets.CLEAN, "reladiff", [3], 100, problem="wrong answer"),
        Measurement(targets.CLEAN, "reladiff, tuned", [40], 100),
    ]
    publish({"parquet": Bench(tmp_path, runs=3, measurements=measurements)}, tmp_path)
    publish({"lakes": Bench(tmp_path, runs=3, notes=["Another suite, run later."])}, tmp_path)
    page = (tmp_path / "docs/benchmarks.md").read_text()
    assert "Another suite, run later." in page
    assert "time against three queries | 1.00 | at most 0.9 | **no** |" in page
    assert "times faster than reladiff | 20.00 | at least 15 | yes |" in page
    assert "## Method" in page
    assert (tmp_path / "docs/images/benchmark.png").read_bytes().startswith(b"\x89PNG")
