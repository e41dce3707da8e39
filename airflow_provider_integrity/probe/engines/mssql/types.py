"""How each of SQL Server's types is selected, so that neither pymssql nor pyodbc can change a value."""

from ...types import ColumnType, Kind
from ..generic.readings import Reading, instant_text, number_reading, refused, time_text, without_padding

# The drivers cut the seventh digit, and pyodbc cannot read an offset. Style 121 is ISO's form, in any language.
_ISO = "CONVERT(VARCHAR(40), {v}, 121)"
_UNICODE = "CAST({v} AS NVARCHAR(MAX))"
_LONGEST_NVARCHAR = 4000
_TEXT, _PADDED = ColumnType(Kind.TEXT), ColumnType(Kind.TEXT, padded=True)
_BINARY = Reading(ColumnType(Kind.BINARY))
_INTEGERS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
_READINGS = {
    **{name: Reading(ColumnType(Kind.INTEGER, name, digits, 0)) for name, digits in _INTEGERS.items()},
    "bit": Reading(ColumnType(Kind.BOOLEAN)),
    "real": Reading(ColumnType(Kind.FLOAT, bits=32)),
    "float": Reading(ColumnType(Kind.FLOAT)),
    # FreeTDS has printed money with two of its four decimals.
    **dict.fromkeys(("money", "smallmoney"), number_reading("money", 19, 4, "CAST({v} AS DECIMAL(19, 4))")),
    "date": Reading(ColumnType(Kind.DATE), _ISO, instant_text),
    **dict.fromkeys(
        ("datetime", "smalldatetime", "datetime2"), Reading(ColumnType(Kind.TIMESTAMP), _ISO, instant_text)
    ),
    "datetimeoffset": Reading(ColumnType(Kind.TIMESTAMP, zoned=True), _ISO, instant_text),
    "time": Reading(ColumnType(Kind.TIME), _ISO, time_text),
    "uniqueidentifier": Reading(ColumnType(Kind.UUID), parse=lambda value: str(value).lower()),
    **dict.fromkeys(("nvarchar", "sysname"), Reading(_TEXT)),
    **dict.fromkeys(("varchar", "text", "ntext", "xml"), Reading(_TEXT, _UNICODE)),
    "nchar": Reading(_PADDED, parse=without_padding),
    "char": Reading(_PADDED, _UNICODE, without_padding),
    "json": Reading(ColumnType(Kind.JSON), _UNICODE),
    **dict.fromkeys(("binary", "varbinary", "image", "timestamp", "rowversion"), _BINARY),
    **dict.fromkeys(("hierarchyid", "geometry", "geography"), _BINARY._replace(select="CAST({v} AS VARBINARY(MAX))")),
}


def reading_of(native: str, length: int, precision: int, scale: int) -> Reading:
    """For a type as the server describes it, such as `datetime2(7)`."""
    name = native.partition("(")[0].lower()
    if name in ("decimal", "numeric"):
        return number_reading(name, precision, scale)
    if (reading := _READINGS.get(name)) is None:
        return refused(native)
    if reading.type.kind in (Kind.TIMESTAMP, Kind.TIME):
        return reading.named(native, precision=scale)
    if name in ("char", "varchar") and 0 < length <= _LONGEST_NVARCHAR:
        # Only the server knows each column's code page. A driver fetches a bounded text sooner than a MAX one.
        reading = reading._replace(select=f"CAST({{v}} AS NVARCHAR({length:d}))")
    return reading.named(native)
