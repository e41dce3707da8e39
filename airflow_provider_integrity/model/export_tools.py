"""How each database's own tool writes a text file by default: the presets of `written_by`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ToolName = Literal["postgres_text", "mysql_outfile", "mysql_batch", "redshift_escape", "bcp"]


@dataclass(frozen=True)
class ExportTool:
    title: str
    options: Mapping[str, object]
    """Read options. Any that the user gives wins."""
    letters: Mapping[str, str] = field(default_factory=dict)
    """What an escaped letter stands for. Any other escaped character is itself."""
    numeric_escapes: bool = False
    """An escape may be followed by a character's code, in octal or hex."""
    empty_text: str = ""
    """The cell that stands for text of no length."""
    raw_bytes: bool = False
    """Binary and BIT values are written as they are stored, so the file need not be valid text."""
    sign: str = ""
    """A pattern that shows in a file of this tool."""
    never: str = "(?!)"
    """One that does not, once pairs of backslashes are gone."""


_BARE = {"delimiter": "\t", "quote": "", "escape": "\\", "header": False}
_MYSQL = {**_BARE, "line_end": "lf", "binary": "text"}
_CONTROLS = {"b": "\b", "n": "\n", "r": "\r", "t": "\t"}
_MYSQL_LETTERS = {**_CONTROLS, "0": "\0", "Z": "\x1a"}

EXPORT_TOOLS: dict[ToolName, ExportTool] = {
    "postgres_text": ExportTool(
        "PostgreSQL's COPY text",
        {**_BARE, "null_values": ["\\N"]},
        {**_CONTROLS, "f": "\f", "v": "\v"},
        numeric_escapes=True,
        sign=r"\\[\\Nbfnrtv]",
        never=r"\\[^Nbfnrtv]",
    ),
    "mysql_outfile": ExportTool(
        "MySQL's INTO OUTFILE",
        {**_MYSQL, "null_values": ["\\N"]},
        _MYSQL_LETTERS,
        raw_bytes=True,
        sign=r"\\[\\N0\t\n]",
        never=r'\\[^N0\t\r\n",;|]',
    ),
    "mysql_batch": ExportTool(
        "the output of mysql --batch",
        {**_MYSQL, "header": True, "null_values": ["NULL"]},
        _MYSQL_LETTERS,
        raw_bytes=True,
        sign=r"\\[\\0nt]",
        never=r"\\[^0nt]",
    ),
    "redshift_escape": ExportTool(
        "Redshift's UNLOAD with ESCAPE",
        {**_BARE, "delimiter": "|", "null_values": [""]},
        sign=r"\\[\\|\r\n]",
        never=r"""\\[^|\r\n"']""",
    ),
    "bcp": ExportTool(
        "the output of SQL Server's bcp",
        {**_BARE, "escape": "", "null_values": [""], "binary": "hex"},
        empty_text="\0",
        sign=r"\t\x00|\x00\t",
    ),
}
