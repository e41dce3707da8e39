"""A small star whose times may be held in any way."""

from tests.support.scd2_tables import create, dimension

NEW_YORK = "America/New_York"
YYYYMMDD = {"column": "sold", "format": "yyyymmdd"}
LOOKUP = {"column": "sold", "lookup": "calendar", "key": "day_key", "value": "full_date"}


def star(database, window, versions, time=None, facts=(), link=None, **settings):
    """Versions are (sk, id, start, end), and facts (sk, id, time). Each fact's amount is a power of two."""
    columns = {"sk": "INTEGER", "id": "INTEGER"}
    create(database, "dim", columns | {"valid_from": window, "valid_to": window}, versions)
    if time:
        rows = [(*fact, 2**n) for n, fact in enumerate(facts)]
        create(database, "sales", columns | {"sold": time, "amount": "BIGINT"}, rows)
        usual = {"table": "sales", "surrogate_key": "sk", "event_time": "sold", "measure": "amount"}
        settings["facts"] = [usual | (link or {})]
    return dimension(surrogate_key="sk", checks={"unreferenced_member": "off"}, **settings)
