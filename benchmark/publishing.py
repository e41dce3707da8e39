"""Write a run's figures: the raw runs, the tables of docs/benchmarks.md, and the chart."""

import json
import os
import platform
import subprocess
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import sqlglot.generator

from .measuring import PEERS_PYTHON, Bench, Measurement
from .targets import AUDIT, CLEAN, DEFECTS, LINEITEM, TARGETS

_BEGIN, _END = "<!-- figures: written by make bench -->", "<!-- end of figures -->"
_PEER_VERSIONS = """
from importlib.metadata import version
print("".join(f", {name} {version(name)}" for name in ("datacompy", "polars", "reladiff")))
"""
_CHARTED = [CLEAN, DEFECTS, LINEITEM, "PostgreSQL, 1M rows, clean", "PostgreSQL, 1M rows, with defects", AUDIT]


def publish(suites: dict[str, Bench], root: Path) -> None:
    """Other suites keep their figures. A ratio never spans two suites, so it is still that of one run."""
    results, machine = root / "benchmark/results.json", describe_machine()
    raw = json.loads(results.read_text()) if results.exists() else {}
    for name, bench in suites.items():
        raw[name] = {"machine": machine, "measurements": list(map(asdict, bench.measurements)), "notes": bench.notes}
    results.write_text(json.dumps(raw, indent=1) + "\n")
    measurements = [Measurement(**fields) for suite in raw.values() for fields in suite["measurements"]]
    notes = [note for suite in raw.values() for note in suite["notes"]]
    tables = ["## Targets", targets_table(measurements), "## All figures", figures_table(measurements)]
    figures = "\n\n".join([*_machines(raw), *tables, *notes])
    page = root / "docs/benchmarks.md"
    before, _, rest = page.read_text().partition(_BEGIN)
    page.write_text(f"{before}{_BEGIN}\n\n{figures}\n\n{_END}{rest.partition(_END)[2]}")
    draw_chart(measurements, root / "docs/images/benchmark.png")


def _machines(raw: dict[str, dict]) -> list[str]:
    suites: dict[str, list[str]] = {}
    for name, suite in raw.items():
        suites.setdefault(suite["machine"], []).append(f"`{name}`")
    return [f"{', '.join(names)}: " * (len(suites) > 1) + machine for machine, names in suites.items()]


def describe_machine() -> str:
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    model = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine()
    )
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    peers = (
        subprocess.check_output([PEERS_PYTHON, "-c", _PEER_VERSIONS], text=True).strip()
        if PEERS_PYTHON.exists()
        else ""
    )
    build = "pure Python" if sqlglot.generator.__file__.endswith(".py") else "compiled"
    software = (
        f"Python {platform.python_version()}, DuckDB {version('duckdb')}, sqlglot {version('sqlglot')} ({build}){peers}"
    )
    return f"Measured on {os.cpu_count()} cores ({model}) with {memory:.0f} GiB, {platform.system()}; {software}."


def targets_table(measurements: list[Measurement]) -> str:
    lines = ["| ratio | measured | target | met |", "|---|--:|---|---|"]
    for target in TARGETS:
        if ratio := target.ratio(measurements):
            goal = f"at most {target.at_most:g}" if target.at_most else f"at least {target.at_least:g}"
            lines.append(f"| {target.label} | {ratio:.2f} | {goal} | {'yes' if target.is_met(ratio) else '**no**'} |")
    return "\n".join(lines)


def figures_table(measurements: list[Measurement]) -> str:
    lines = ["| work | tool | median s | least to most | peak MB | answer |", "|---|---|--:|--:|--:|---|"]
    previous = None
    for measured in measurements:
        runs = measured.seconds
        timing = (
            [f"{measured.median:.3f}", f"{min(runs):.3f} to {max(runs):.3f}" if runs[1:] else "one run"]
            if runs
            else ["", ""]
        )
        # A command's memory is its child process's, which is not measured.
        is_command = measured.work.startswith("Whole process") or measured.tool.startswith("a command")
        memory = "" if measured.peak_mb is None or is_command else f"{measured.peak_mb:,}"
        cells = [
            "" if measured.work == previous else measured.work,
            measured.tool,
            *timing,
            memory,
            measured.problem or "right",
        ]
        lines.append(f"| {' | '.join(cells)} |")
        previous = measured.work
    return "\n".join(lines)


def draw_chart(measurements: list[Measurement], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, work in zip(figure.subplots(3, 2).flat, _CHARTED, strict=True):
        shown = [measured for measured in measurements if measured.work == work and not measured.problem]
        colours = ["#1a7f64" if measured.tool.startswith("integrity") else "#a9b1bc" for measured in shown]
        bars = axes.barh([measured.tool for measured in shown], [measured.median for measured in shown], color=colours)
        axes.bar_label(bars, fmt="%.2f s", padding=4)
        axes.set_title(work, loc="left", fontsize=11, fontweight="bold")
        axes.invert_yaxis()
        axes.margins(x=0.2)
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)
