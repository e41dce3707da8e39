"""From a text file's bytes to rows of untyped cells.

`encoding` makes it UTF-8. `json_lines` and `workbook` copy those formats to CSV. `csv_layout` finds the delimiter and
the header, `csv_rows` and `export_rows` split the text, `csv_file` tidies what DuckDB would misread, and `scan` reads
the result. `opening` takes these steps.
"""
