"""From a text file's untyped cells to typed columns.

`inference` proposes a type where no typed side says, and finds what reading the cells so would lose. `iso` measures
cells that are in ISO spelling, and picks the type that holds them. Other cells are first brought to that spelling:
`respelling` chooses among the `spellings`. `typed_columns` takes these steps.
"""
