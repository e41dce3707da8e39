"""Run a contender, hold its answers against the truth, and keep the figures."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS_PYTHON = ROOT / ".tools/peers/bin/python"
_GIVE_UP_AFTER = 900


@dataclass
class Measurement:
    work: str
    tool: str
    seconds: list[float] = field(default_factory=list)
    peak_mb: int | None = None
    problem: str | None = None
    """A crash or a wrong answer."""

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds else None


@dataclass
class Bench:
    folder: Path
    runs: int
    shrink: int = 1
    """Divides every size, to try the harness itself."""
    measurements: list[Measurement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def measure(self, work: str, tool: str, contender: str, truth: object, **arguments: object) -> Measurement:
        is_peer = contender.startswith("peers:")
        measured = Measurement(work, tool)
        if is_peer and not PEERS_PYTHON.exists():
            measured.problem = "not installed"
        else:
            job = json.dumps({"contender": contender, "arguments": arguments, "runs": self.runs}, default=str)
            _run([PEERS_PYTHON if is_peer else sys.executable, "-m", "benchmark.worker", job], truth, measured)
        self.measurements.append(measured)
        timing = f"{measured.median:.3f} s" if measured.seconds else "no time"
        print(f"{work} | {tool} | {timing} | {measured.peak_mb} MB | {measured.problem or 'right'}", flush=True)
        if measured.problem and not is_peer:
            raise SystemExit(f"{tool} failed on {work}: {measured.problem}")
        return measured


def _run(command: list[object], truth: object, measured: Measurement) -> None:
    environment = {**os.environ, "DO_NOT_TRACK": "1"}
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=_GIVE_UP_AFTER
        )
    except subprocess.TimeoutExpired:
        measured.problem = f"stopped after {_GIVE_UP_AFTER} s"
        return
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2][:120] or f"exit {done.returncode}"
        measured.problem = f"crashed: {last_words}"
        return
    report = json.loads(done.stdout.splitlines()[-1])
    measured.seconds, measured.peak_mb = report["seconds"], report["peak_mb"]
    if wrong := [answer for answer in report["answers"] if answer != truth]:
        measured.problem = f"wrong answer: {wrong[0]}, not {truth}"
