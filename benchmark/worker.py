"""Time one contender in a process of its own, so that its peak memory is its own.

It runs in the peers' environment too, so it imports nothing of the project until a contender does.
"""

import importlib
import json
import sys
import time
from pathlib import Path

_WARM_UP_WORTH_DROPPING = 20  # seconds; a longer run gains nothing from warm caches
_SECONDS_FOR_RUNS = 20


def peak_megabytes() -> int | None:
    """Linux's high-water mark. `ru_maxrss` would count the parent's memory too."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) // 1024 for line in lines if line.startswith("VmHWM")), None)


def main() -> None:
    job = json.loads(sys.argv[1])
    module, function = job["contender"].split(":")
    contender = getattr(importlib.import_module(f"benchmark.{module}"), function)
    seconds, answers, peak = [], [], None
    while len(seconds) <= job["runs"] and (len(seconds) < 4 or sum(seconds) < _SECONDS_FOR_RUNS):
        started = time.perf_counter()
        answer = contender(**job["arguments"])
        seconds.append(round(time.perf_counter() - started, 4))
        peak = peak or peak_megabytes()
        answers.append(answer() if callable(answer) else answer)  # checking an answer is not part of its cost
        if seconds[0] > _WARM_UP_WORTH_DROPPING:
            break
    print(json.dumps({"seconds": seconds[1:] or seconds, "answers": answers, "peak_mb": peak}))


if __name__ == "__main__":
    main()
