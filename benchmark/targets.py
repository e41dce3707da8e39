"""The ratios that the project holds itself to. Each compares two measurements of one run."""

from dataclasses import dataclass

from .measuring import Measurement

Name = tuple[str, str]
"""A measurement's work and tool. Of tools whose names start so, the fastest that answered rightly counts."""

CLEAN, DEFECTS = "Parquet, 5M rows, clean", "Parquet, 5M rows, with defects"
LINEITEM, START = "TPC-H lineitem, clean", "Whole process, tiny files"
LAKES = "Lake tables, 5M rows, clean"
FEW_TABLES, MANY_TABLES = "PostgreSQL, 20 small tables", "PostgreSQL, 200 small tables"
SYNC, LARGE_SYNC = "Sync, 1M PostgreSQL rows, 12,500 defects", "Sync, 1M PostgreSQL rows, 125,000 defects"
AUDIT, LARGE_AUDIT = "Audit, 1.28M versions (160k keys of 8)", "Audit, 12.8M versions (1.6M keys of 8)"


@dataclass(frozen=True)
class Target:
    label: str
    numerator: Name
    denominator: Name
    at_most: float | None = None
    at_least: float | None = None
    of: str = "median"

    def ratio(self, measurements: list[Measurement]) -> float | None:
        top, bottom = (self._value(name, measurements) for name in (self.numerator, self.denominator))
        return top / bottom if top and bottom else None

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.at_most if self.at_most else ratio >= self.at_least

    def _value(self, name: Name, measurements: list[Measurement]) -> float | None:
        work, tool = name
        alike = [m for m in measurements if m.work == work and not m.problem and m.tool.startswith(tool)]
        exact = [m for m in alike if m.tool == tool] if tool.startswith("integrity") else alike
        return min((value for m in exact if (value := getattr(m, self.of))), default=None)


def _slower(label: str, work: str, yardstick: str, at_most: float, tool: str = "integrity") -> Target:
    return Target(f"{label}: time against {yardstick}", (work, tool), (work, yardstick), at_most=at_most)


def _faster(label: str, work: str, peer: str, at_least: float) -> Target:
    return Target(f"{label}: times faster than {peer}", (work, peer), (work, "integrity"), at_least=at_least)


def _growth(label: str, larger: str, smaller: str) -> Target:
    return Target(f"Ten times the rows, {label}: time", (larger, "integrity"), (smaller, "integrity"), at_most=12)


TARGETS = [
    _slower("Clean 5M-row Parquet pair", CLEAN, "three queries", 0.9),
    _faster("Clean 5M-row Parquet pair", CLEAN, "datacompy", 15),
    _faster("Clean 5M-row Parquet pair", CLEAN, "reladiff", 15),
    Target("12,500 defects: time against the clean run", (DEFECTS, "integrity"), (CLEAN, "integrity"), at_most=2.5),
    _faster("12,500 defects", DEFECTS, "datacompy", 12),
    Target(
        "12,500 defects: memory against datacompy", (DEFECTS, "integrity"), (DEFECTS, "datacompy"), 0.25, of="peak_mb"
    ),
    *(
        _slower(f"One column wrong in {scale} rows", f"Parquet, {scale} rows, every row different", "one FULL JOIN", 4)
        for scale in ("2M", "50M")
    ),
    *(
        Target(f"{sides}, {noise}: time against the clean run", (work, "integrity"), (work, "integrity, clean"), 2)
        for sides, scale in (("Parquet", "2M"), ("PostgreSQL against Parquet", "1M"))
        for noise in ("float noise", "times cut to milliseconds")
        for work in [f"{sides}, {scale} rows, {noise}"]
    ),
    _slower("PostgreSQL against Parquet, clean", "PostgreSQL against Parquet, 1M rows, clean", "one MD5 sum", 1.5),
    *(
        _slower(f"{sides}, all different", f"{sides}, 1M rows, all different", "one FULL JOIN", 3)
        for sides in ("Two tables of one PostgreSQL database", "Two tables of one Trino with a separate worker")
    ),
    _slower("TPC-H lineitem", LINEITEM, "three queries", 1.6),
    _faster("TPC-H lineitem", LINEITEM, "datacompy", 20),
    *(
        Target(
            f"Clean {name} pair: time against Parquet", (LAKES, f"integrity, {name}"), (LAKES, "integrity, Parquet"), 2
        )
        for name in ("Delta", "Iceberg", "column-mapped Delta")
    ),
    *(
        _slower(f"Clean 1M-row pair, {name}", f"{name}, 1M rows, clean", "DuckDB's own read", 3)
        for name in ("CSV with a title", "JSON Lines")
    ),
    _faster("PostgreSQL, clean", "PostgreSQL, 1M rows, clean", "reladiff", 6),
    _faster("PostgreSQL, 2,500 defects", "PostgreSQL, 1M rows, with defects", "reladiff", 10),
    Target(
        "Sync of 12,500 defects: time against that reconcile", (SYNC, "integrity"), (SYNC, "integrity, reconcile"), 5
    ),
    Target("Ten times the defects, sync: time", (LARGE_SYNC, "integrity"), (SYNC, "integrity"), 12),
    _slower("200 small tables", MANY_TABLES, "a command for each", 0.1),
    Target("Ten times the tables: memory", (MANY_TABLES, "integrity"), (FEW_TABLES, "integrity"), 1.1, of="peak_mb"),
    _slower("Audit of 1.28M healthy versions", AUDIT, "one LEAD window", 2.5),
    Target("Audit with 1% damaged: time against healthy", (AUDIT, "integrity, 1% damaged"), (AUDIT, "integrity"), 2),
    Target(
        "Incremental audit: time against full",
        (LARGE_AUDIT, "integrity, incremental"),
        (LARGE_AUDIT, "integrity"),
        0.25,
    ),
    _slower("Healthy audit in PostgreSQL", "Audit in PostgreSQL, 320,000 versions", "one LEAD window", 4),
    _slower("Healthy audit in MariaDB", "Audit in MariaDB, 320,000 versions", "one LEAD window", 8),
    *(
        Target(
            f"Ten times one member's versions in {engine}, {state}: time",
            *((f"Audit in {engine}, one member of {n} versions", f"integrity, {state}") for n in ("20,000", "2,000")),
            at_most=12,
        )
        for engine in ("DuckDB", "PostgreSQL", "MariaDB")
        for state in ("healthy, by business key", "damaged, by both keys")
    ),
    _growth("clean pair", "Parquet, 50M rows, clean", CLEAN),
    _growth("pair with defects", "Parquet, 50M rows, with defects", DEFECTS),
    _growth("audit", LARGE_AUDIT, AUDIT),
    _slower("Command on tiny Parquet files", START, "import duckdb", 5, "integrity, parquet"),
    _slower("Command on tiny CSV files", START, "import duckdb", 5, "integrity, csv"),
]
