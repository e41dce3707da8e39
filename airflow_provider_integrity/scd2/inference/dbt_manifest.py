"""What a dbt project's manifest.json says about its snapshots."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ...model.conventions import PRESETS, Deletes
from ...model.documents import expanded
from ...model.errors import InputError
from ...model.quantities import parse_instant
from ...probe.relation import Relation
from .window_statistics import Key

_DELETES: dict[str, Deletes] = {"invalidate": "closes_window", "new_record": "tombstone"}
_DATE = re.compile(r"'(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?)")


@dataclass(frozen=True)
class Snapshot:
    schema: str
    table: str
    config: dict[str, Any]

    def column(self, field: str) -> str:
        """The snapshot's name for a column that the dbt preset fills in."""
        usual = PRESETS["dbt"][field]
        return str((self.config.get("snapshot_meta_column_names") or {}).get(usual) or usual)

    def key(self, relation: Relation) -> Key:
        """The columns in `unique_key`, which may be a name, a list or an SQL expression."""
        written = self.config.get("unique_key") or []
        expression = ", ".join(map(str, written)) if isinstance(written, list) else str(written)
        tokens = re.findall(r"""'[^']*'|"([^"]+)"|`([^`]+)`|(\w+)\b(?!\s*\()""", expression)
        return _columns(relation, ["".join(token) for token in tokens])

    def tracked(self, relation: Relation) -> Key:
        listed = self.config.get("check_cols")
        is_listed = self.config.get("strategy") == "check" and isinstance(listed, list)
        return _columns(relation, [str(name).strip('"`') for name in listed or ()]) if is_listed else ()

    @property
    def deletes(self) -> Deletes:
        legacy = "invalidate" if self.config.get("invalidate_hard_deletes") else "ignore"
        return _DELETES.get(str(self.config.get("hard_deletes") or legacy), "ignored")

    def open_end(self) -> datetime | None:
        """Raises ValueError if `dbt_valid_to_current` is an expression with no plain date in it."""
        expression = str(self.config.get("dbt_valid_to_current") or "null")
        date = _DATE.search(expression)
        return None if expression.casefold() == "null" else parse_instant(date and date[1])


def read_snapshots(manifest: str | os.PathLike[str]) -> list[Snapshot]:
    """From a manifest, or from the folder of a dbt project or of its target."""
    path = expanded(manifest)
    inside = (path / "manifest.json", path / "target/manifest.json")
    path = next(filter(Path.is_file, inside), path)
    try:
        return [
            Snapshot(str(node.get("schema")), str(node.get("alias") or node["name"]), dict(node["config"]))
            for node in json.loads(path.read_bytes())["nodes"].values()
            if node["resource_type"] == "snapshot"
        ]
    except OSError as error:
        raise InputError(f"Cannot read the dbt manifest {path}: {error.strerror}. 'dbt parse' writes it.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a dbt manifest. 'dbt parse' writes one to target/manifest.json.") from None


def _columns(relation: Relation, names: Sequence[str]) -> Key:
    return tuple(dict.fromkeys(found for name in names if name and (found := relation.find(name))))
