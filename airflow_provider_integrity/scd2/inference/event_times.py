"""Choose the time as of which a table's facts were keyed, and say whether the data settles it."""

from collections.abc import Sequence

from . import name_hints
from .link_statistics import Fit, Place
from .name_hints import Occasion
from .proposal import Proposal
from .time_candidates import Clock

GOOD_FIT = 0.8


def choose(fit: Fit, clocks: Sequence[Clock]) -> Clock | None:
    """The likeliest by name, unless another fits far better. However badly it fits, it is kept: that is the damage."""
    candidates = [each for each in _plausible(fit, clocks) if each.occasion is not Occasion.LOAD]
    candidates = [each for each in candidates if 2 * _timed(fit, each) >= fit.found] or candidates
    if not candidates:
        return None
    named = candidates[0]
    # Where facts took the current key, the latest date fits best, but on open versions only.
    telling = [each for each in candidates if fit.inside_closed(each) or not fit.where_it_matters().rows]
    best = min(telling, key=lambda each: _misfit(fit, each), default=named)
    return best if 4 * _misfit(fit, best) < _misfit(fit, named) else named


def guess_event_time(link: Proposal, fit: Fit, chosen: Clock, clocks: Sequence[Clock]) -> None:
    inside, outside = fit.inside(chosen), fit.outside(chosen)
    link.guess("event_time", chosen.setting, f"By it, {inside:,} of {inside + outside:,} rows fall in their window.")
    telling = fit if chosen.occasion is Occasion.EVENT else fit.where_it_matters()
    if not (fits_well(fit, chosen) and fits_well(telling, chosen)):
        link.doubt("event_time", "whether so many facts are on the wrong version, or were keyed as of another time.")
    elif rivals := [each.column.name for each in _plausible(fit, clocks) if _rivals(fit, each, chosen)]:
        link.doubt("event_time", f"it from {', '.join(rivals)}.")
    elif outside and (chosen.occasion is Occasion.ASIDE or chosen.is_hunch):
        link.doubt("event_time", "that facts are keyed as of it, since it is not named as the time when they happened.")
    near = fit.count(lambda group: group.places[chosen] is Place.NEAR)
    if outside and 10 * near >= 9 * outside and "surrogate_key" in link.fields:
        link.doubt("event_time", "whether the others are damaged: they miss by less than a day.")
        link.doubt("timezone", "whether the facts and the windows are in one time zone.")


def fits_well(fit: Fit, clock: Clock) -> bool:
    return _misfit(fit, clock) <= 1 - GOOD_FIT


def _plausible(fit: Fit, clocks: Sequence[Clock]) -> list[Clock]:
    def is_borne_out(hunch: Clock) -> bool:
        is_read = _timed(fit, hunch) >= GOOD_FIT * fit.found
        return is_read and fit.inside_closed(hunch) > 0 and fits_well(fit.where_it_matters(), hunch)

    return [each for each in clocks if (is_borne_out(each) if each.is_hunch else _timed(fit, each) or not fit.found)]


def _rivals(fit: Fit, other: Clock, chosen: Clock) -> bool:
    if other is chosen or 2 * _timed(fit, other) < _timed(fit, chosen):
        return False
    won, lost = fit.only_by(chosen, other), fit.only_by(other, chosen)
    if won or lost:
        is_overruled = other.rank[:2] < chosen.rank[:2] and fit.outside(chosen) and fits_well(fit, other)
        return won <= 2 * lost or bool(is_overruled)
    is_same_time = name_hints.stem(other.column) == name_hints.stem(chosen.column)
    return not (is_same_time or other.occasion is Occasion.LOAD)


def _timed(fit: Fit, clock: Clock) -> int:
    return fit.inside(clock) + fit.outside(clock)


def _misfit(fit: Fit, clock: Clock) -> float:
    return fit.outside(clock) / max(_timed(fit, clock), 1)
