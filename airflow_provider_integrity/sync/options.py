"""What a user may choose of a sync, and the limit on its size."""

from dataclasses import dataclass
from decimal import Decimal

from ..model.errors import InputError, RefusedError
from ..model.quantities import parse_share
from ..model.spec import parse_allowance

_SHARE = Decimal("0.25")
_ALWAYS_ALLOWED = 20


@dataclass(frozen=True)
class SyncOptions:
    delete_extra: bool = False
    max_change: int | str | None = None
    keep_first: str | None = None
    keep_last: str | None = None

    def __post_init__(self) -> None:
        if self.keep_first is not None and self.keep_last is not None:
            raise InputError("Give keep_first or keep_last, not both.")
        if not isinstance(self.delete_extra, bool):  # the text "false" would be true
            raise InputError(f"delete_extra is true or false, not {self.delete_extra!r}.")
        try:
            self._most_rows(0)
        except ValueError:
            raise InputError(
                f"max_change is a count of rows or a share such as '50%', not {self.max_change!r}."
            ) from None

    def check_source(self, source_rows: int, target_rows: int) -> None:
        """An extract that failed looks like a source from which everything was deleted."""
        most = self._most_rows(target_rows)
        if not source_rows and (self.max_change is None or (most is not None and most < target_rows)):
            raise RefusedError(
                "The source has no rows, or its filter selects none, so no plan was made."
                " If the target should be empty too, set max_change to 100% and plan with delete_extra."
            )

    def check_size(self, rows: int, target_rows: int) -> None:
        if (most := self._most_rows(target_rows)) is not None and rows > most:
            limit = f"{_SHARE:.0%}" if self.max_change is None else self.max_change
            raise RefusedError(
                f"A sync would change {rows:,} rows of a target that has {target_rows:,}, which is more than max_change"
                f" ({limit}), so no plan was made. Check that the source is whole and the spec is right."
                " Then raise max_change; 100% is no limit."
            )

    def _most_rows(self, target_rows: int) -> int | None:
        if self.max_change is None:
            return max(int(target_rows * _SHARE), _ALWAYS_ALLOWED)
        text = str(self.max_change).strip()
        return None if text.endswith("%") and parse_share(text) >= 1 else int(parse_allowance(text, target_rows))
