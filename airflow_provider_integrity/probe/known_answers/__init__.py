"""Questions over inline rows whose answers are computed here. `doctor` asks them all, and a run those it needs."""
