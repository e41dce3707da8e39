"""From findings to a rehearsed plan, and from an approved plan to changed rows and back.

| in | job |
|---|---|
| `planning/` | Audit, have each dimension's steps rehearsed, and print the plan. It only reads |
| `rehearsal/` | Try the steps on a local copy, and leave out those that do harm |
| `deciding/` | Turn a person's choices into edits, or refuse them |
| `writing/` | Apply an approved plan, or undo one. Nothing else changes a user's table |
| `plan` | What planning hands to writing, and its digest |
| `preview` | One finding's SQL for the audit's report, from the rules alone |
| `tables/` | What may be changed in the user's tables, and their rows as exact texts |
| `rules/` | What each step does to one member's history, and when it is allowed |
"""
