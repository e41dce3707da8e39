"""The kinds of defect. Each damages what is healthy, and says which findings follow from that damage alone."""

from . import facts, rows, whole_tables, windows

# The order decides which members a seed hits.
MEMBER_DEFECTS = {damage.__name__: damage for damage in (*windows.DEFECTS, *rows.DEFECTS, *facts.DEFECTS)}
TABLE_DEFECTS = {damage.__name__: damage for damage in whole_tables.DEFECTS}
