"""What the exit code means. 0 and 1 are only ever a command's own answer."""

EXIT_USAGE = 2
EXIT_NO_VERDICT = 3
VERDICT_EXITS = {"match": 0, "divergent": 1, None: EXIT_NO_VERDICT}
EXIT_CODES_HELP = """\
exit codes:
  0  a match, no finding at or above --fail-on, or a step that succeeded
  1  divergent, or findings at or above --fail-on
  2  the command line is wrong
  3  no verdict: bad input, a refusal or an engine's error"""
