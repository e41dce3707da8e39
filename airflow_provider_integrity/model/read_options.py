"""Overrides for how a file is read, and the presets of `written_by`. What is left out is worked out from the file."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .documents import Names, Section
from .errors import nearest
from .quantities import parse_instant

ToolName = Literal["postgres_text", "mysql_outfile", "mysql_batch", "redshift_escape", "bcp"]
FileFormat = Literal["csv", "parquet", "jsonl", "xlsx"]
Compression = Literal["none", "gzip", "zstd", "bzip2", "xz"]
COUNTED_DATES = ("excel", "epoch_seconds", "epoch_milliseconds", "epoch_microseconds")
_NAMED_CHARACTERS = {
    "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "point": ".", "dot": ".",
    "apostrophe": "'", "backslash": "\\", "none": "",
}  # fmt: skip
_DATE_DIRECTIVE = re.compile("%(?:-[dHIjmMSy]|[aAbBcdfgGhHIjmMnpSTuUVwWxXyYzZ%])")
_USUAL_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "windows-1252", "windows-1250", "latin-1", "shift_jis")


@dataclass(frozen=True, eq=False)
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


def _by_name(value: object) -> object:
    return _NAMED_CHARACTERS.get(value.lower(), value) if isinstance(value, str) else value


def _delimiter(text: str) -> str:
    if not 1 <= len(text.encode()) <= 4 or set(text) & set("\r\n\0"):
        raise ValueError("write one to four characters, or one of: tab, comma, semicolon, pipe, space")
    return text


def _quoting_character(text: str) -> str:
    if len(text.encode()) > 1 or text.isspace() or text == "\0":
        raise ValueError("write one ASCII character, or none")
    return text


def _one_of(*choices: str) -> AfterValidator:
    def check(text: str) -> str:
        if text not in choices:
            raise ValueError(f"write one of: {', '.join(repr(choice) if choice else 'none' for choice in choices)}")
        return text

    return AfterValidator(check)


def _known_encoding(name: str) -> str:
    try:
        b"abcd".decode(name, "ignore")  # unlike a look-up, this refuses codecs such as base64
    except (LookupError, ValueError):
        raise ValueError(f"unknown encoding {name!r}. {nearest(name, _USUAL_ENCODINGS)}") from None
    return codecs.lookup(name).name


def _date_format(text: str) -> str:
    if "%" not in text and text not in COUNTED_DATES:
        raise ValueError(f"write a pattern such as '%d/%m/%y', or one of: {', '.join(COUNTED_DATES)}")
    if unknown := re.search("%-?.?", _DATE_DIRECTIVE.sub("", text)):
        raise ValueError(f"{unknown[0]!r} stands for no part of a date. Write a pattern such as '%d/%m/%y %H:%M:%S'")
    return text


_Named = BeforeValidator(_by_name)


class ValueFormat(Section):
    """How values are written in the cells of a text file."""

    decimal: Annotated[str, _Named, _one_of(".", ",")] | None = None
    thousands: Annotated[str, _Named, _one_of(",", ".", " ", "'", "")] | None = None
    unit: str | None = None
    """Text to drop from numbers, such as `$`."""
    date_order: Literal["dmy", "mdy"] | None = None
    date_format: Annotated[str, AfterValidator(_date_format)] | None = None
    true_values: Names | None = None
    false_values: Names | None = None
    null_values: Names | None = None
    """The only cells, beside a bare empty one, that are NULL. They are so in text columns too."""
    binary: Literal["hex", "base64", "text"] | None = None
    infer_types: bool | None = None
    """False keeps cells as text where no typed side says otherwise."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError("decimal and thousands must differ")
        if (self.true_values is None) != (self.false_values is None):
            raise ValueError("give true_values and false_values together")
        if {word.lower() for word in self.true_values or ()} & {word.lower() for word in self.false_values or ()}:
            raise ValueError("true_values and false_values must have no word in common")
        return self


class ReadOptions(ValueFormat):
    format: FileFormat | None = None
    written_by: ToolName | None = None
    """The database tool that exported the file. Its defaults stand for the options that are left out."""
    compression: Compression | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, _Named, AfterValidator(_delimiter)] | None = None
    quote: Annotated[str, _Named, AfterValidator(_quoting_character)] | None = None
    escape: Annotated[str, _Named, AfterValidator(_quoting_character)] | None = None
    line_end: Literal["lf", "crlf"] | None = None
    """The only line break that ends a row. Any other is data."""
    space_after_delimiter: bool | None = None
    header: bool | None = None
    column_names: Names | None = None
    """Used in place of the header's."""
    skip_rows: int | None = Field(default=None, ge=0)
    """Lines above the header, blank ones too."""
    skip_footer: int = Field(default=0, ge=0)
    """Rows at the end, such as a total, that are not data. Blank ones do not count."""
    keep_blank_rows: bool | None = None
    """Whether `,,` is a row of NULLs. By default it is only where whole rows are compared, with no key."""
    sheet: str | None = None
    partitions: bool = True
    """Whether folders named `column=value` give columns."""
    columns: dict[str, ValueFormat] = Field(default_factory=dict)
    """Value formats for single columns."""
    version: int | None = Field(default=None, ge=0)
    """Of a Delta table, or the id of an Iceberg table's snapshot."""
    as_of: Annotated[datetime, BeforeValidator(parse_instant)] | None = None
    """A Delta or Iceberg table as it was at this time, which is in UTC unless it has an offset."""
    stream: bool = False
    """Fetch a database's rows and compare them here, though its engine could compute checksums."""

    @property
    def tool(self) -> ExportTool | None:
        return self.written_by and EXPORT_TOOLS[self.written_by]

    def for_whole_rows(self) -> Self:
        """With no key, a row of NULLs is a row like any other, and skipping it could hide a difference."""
        return self.model_copy(update={"keep_blank_rows": self.keep_blank_rows is not False})

    def with_preset(self) -> Self:
        """With the defaults of `written_by` filled in. A tool writes no title, padding or blank row."""
        if self.tool is None:
            return self
        preset = {"skip_rows": 0, "space_after_delimiter": False, **self.tool.options}
        return self.model_copy(update={name: value for name, value in preset.items() if getattr(self, name) is None})

    @model_validator(mode="after")
    def _names_one_version(self) -> Self:
        if self.version is not None and self.as_of is not None:
            raise ValueError("give version or as_of, not both")
        return self

    @model_validator(mode="after")
    def _can_split_rows(self) -> Self:
        read = self.with_preset()
        if read.header is False and not read.column_names:
            cause = f"{read.written_by} writes no header, so it" if self.header is None else "a file with no header"
            raise ValueError(f"{cause} needs column_names")
        if read.written_by and read.format not in (None, "csv"):
            raise ValueError(f"written_by is for delimited text, not for {read.format}")
        if read.delimiter and set(read.delimiter) & {'"' if read.quote is None else read.quote, read.escape}:
            raise ValueError("the delimiter must differ from the quote and the escape")
        return self
