"""The Type 2 audit. It runs in three steps, a package each: `opening`, `examining` and `reporting`.

They share `dimension` (a table's rows in one standard form), `checks` (what is looked for) and `queries` (SQL pieces).
`inference` stands apart: it guesses the conventions that an audit needs.
"""
