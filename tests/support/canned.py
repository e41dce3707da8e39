"""Stand-ins for the connections of pymssql, pyodbc and oracledb.

They refuse the SQL that the server would, and lose what the driver would. DuckDB holds each cell as the server's full
text, and does the filtering. A column's name tells its type, in whichever table or query it is.
"""

import json
import re
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import duckdb
import sqlglot
from sqlglot import exp


class ProgrammingError(Exception):
    pass


class Server:
    dialect = ""

    def __init__(self):
        self.types, self.statements, self.database = {}, [], duckdb.connect()

    def create(self, table, columns, rows):
        self.types |= columns
        stored = (f'"{name}" {"INT" if name.lower() == "id" else "TEXT"}' for name in columns)
        self.database.execute(f"CREATE TABLE {table} ({', '.join(stored)})")
        self.database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)

    def select(self, statement):
        """Each column's name, its type and the expression around it, and the rows."""
        tree = sqlglot.parse_one(statement.replace(" RETURNING CLOB)", ")"), read=self.dialect)
        self.check(tree, statement)
        wrapped = [one.unalias().copy() for one in tree.selects]
        for one in tree.selects:
            if cell := one.find(exp.Column):
                one.replace(cell.copy())
        tree.set("options", None)
        try:
            result = self.database.cursor().execute(tree.sql("duckdb"))
        except (duckdb.CatalogException, duckdb.BinderException) as error:
            raise self.missing(error) from None
        names = [entry[0] for entry in result.description]
        around = [None if isinstance(one, exp.Column | exp.Star | exp.Count) else one for one in wrapped]
        around += [None] * (len(names) - len(around))
        return [(name, self.types.get(name), one) for name, one in zip(names, around, strict=True)], result.fetchall()


class Connection:
    def __init__(self, answer, **members):
        self.answer = answer
        vars(self).update(members)

    def cursor(self):
        return Cursor(self.answer)

    def rollback(self):
        pass

    close = rollback


class Cursor:
    description = outputtypehandler = None
    arraysize = 100

    def __init__(self, answer):
        self.answer = answer

    def execute(self, statement):
        self.description, self.rows = self.answer(statement, self)

    def fetchmany(self, size):
        taken, self.rows = self.rows[:size], self.rows[size:]
        return taken

    def fetchall(self):
        return self.fetchmany(len(self.rows))

    def var(self, of, arraysize, size=0):
        return of

    def close(self):
        pass


def single(text):
    return struct.unpack("f", struct.pack("f", float(text)))[0]


class SqlServer(Server):
    dialect = "tsql"
    tells_types = True

    def pymssql(self, **_):
        return Connection(lambda statement, _: self.answer(statement, odbc=False))

    def pyodbc(self, *_, **__):
        return Connection(
            lambda statement, _: self.answer(statement, odbc=True), getinfo={17: "Microsoft SQL Server"}.get
        )

    def missing(self, error):
        return ProgrammingError(208, f"Invalid object name. {error}".encode())

    def check(self, tree, statement):
        for query in tree.find_all(exp.Query):
            nested = query is not tree and not isinstance(query, exp.Subquery)
            if nested and (query.args.get("with_") or query.args.get("options")):
                raise ProgrammingError(156, b"Incorrect syntax near the keyword 'WITH' or 'OPTION'.")
            if nested and query.args.get("order") and not (query.args.get("limit") or query.args.get("offset")):
                raise ProgrammingError(1033, b"The ORDER BY clause is invalid in derived tables.")
        if re.search(r"\bLIMIT\b|GROUP BY \d|\b(TRUE|FALSE)\b", statement):
            raise ProgrammingError(102, b"Incorrect syntax.")
        if "COUNT(" in statement:
            raise ProgrammingError(8115, b"Arithmetic overflow error converting expression to data type int.")

    def answer(self, statement, odbc):
        self.statements.append(statement)
        if re.match(r"SET LOCK_TIMEOUT \d+ ", statement):
            return None, []
        if "dm_exec_describe_first_result_set" in statement:
            if not self.tells_types:
                raise self.missing("")
            inner = sqlglot.parse_one(statement, read="tsql").find(exp.National).name
            return [("type",)] * 4, [(of, *self.sizes(of)) for _, of, _ in self.select(inner)[0]]
        columns, rows = self.select(statement)
        description = [
            (name, str, None, 0, *self.sizes(of)[1:], True) if odbc else (name, 2, None, None, None, None, None)
            for name, of, _ in columns
        ]
        cells = (zip(row, columns, strict=True) for row in rows)
        return description, [tuple(self.value(cell, *one[1:], odbc) for cell, one in row) for row in cells]

    def sizes(self, of):
        numbers = [int(digits) for digits in re.findall(r"(?<=[(,])\d+", of or "")]
        if "char" in (of or "") or "binary" in (of or ""):
            return (*numbers, -1)[0], 0, 0
        return 8, *[0, 0, *(numbers or [3 * (of == "datetime")])][-2:]

    def value(self, cell, of, around, odbc):
        if not isinstance(cell, str):
            return cell
        name, printed = of.partition("(")[0], around and around.sql("tsql")
        if printed and re.fullmatch(r"CONVERT\(VARCHAR\(40\), .*, 121\)", printed):
            return cell
        if printed and (cast := re.fullmatch(r"CAST\(.* AS NVARCHAR\((\w+)\)\)", printed)):
            return cell if cast[1] == "MAX" else cell[: int(cast[1])]
        if printed:
            assert re.fullmatch(r"CAST\(.* AS (NUMERIC|DECIMAL)\(19, 4\)\)", printed), printed
            return Decimal(cell)
        if odbc and name in ("datetimeoffset", "sql_variant"):
            raise ProgrammingError("HY106", "ODBC SQL type -155 is not yet supported.")
        return {
            "bit": lambda: cell == "1",
            "bigint": lambda: int(cell),
            "decimal": lambda: Decimal(cell),
            "money": lambda: round(Decimal(cell), 2),
            "real": lambda: single(cell),
            "float": lambda: float(cell),
            "date": lambda: date.fromisoformat(cell),
            "time": lambda: time.fromisoformat(cell),
            **dict.fromkeys(("datetime", "datetime2", "datetimeoffset"), lambda: datetime.fromisoformat(cell)),
            "uniqueidentifier": lambda: cell if odbc else UUID(cell),
            "varbinary": lambda: bytes.fromhex(cell),
            **dict.fromkeys(("char", "varchar"), lambda: cell.encode("cp1252", "replace").decode("cp1252")),
        }.get(name, lambda: cell)()


class Oracle(Server):
    """A type is the driver's name for it, a precision and a scale."""

    dialect = "oracle"

    def oracledb(self, **_):
        return Connection(self.answer)

    def missing(self, error):
        return Exception("ORA-00942: table or view does not exist")

    def check(self, tree, statement):
        if re.search(r'(FROM \S+|\)) AS "t"|\bLIMIT\b|\s_\w', statement):
            raise Exception("ORA-00933: SQL command not properly ended")
        tables = {name for (name,) in self.database.cursor().execute("SHOW TABLES").fetchall()}
        tables |= {one.alias.upper() for one in tree.find_all(exp.CTE)}
        for table in tree.find_all(exp.Table):
            if (table.name if table.this.quoted else table.name.upper()) not in tables:
                raise self.missing(None)

    def answer(self, statement, cursor):
        import oracledb

        self.statements.append(statement)
        if statement.startswith(("ALTER SESSION SET", "SET TRANSACTION")):
            return None, []
        if "all_objects" in statement:
            return [("OWNER",), ("NAME",)], [("APP", *row) for row in self.database.execute("SHOW TABLES").fetchall()]
        columns, rows = self.select(statement)
        description, readers = [], []
        for name, of, around in columns:
            kind, precision, scale = of or ("NUMBER", None, None)
            is_json = around and kind == "JSON"
            is_checked = kind == "VARCHAR IS JSON"
            code = getattr(oracledb, f"DB_TYPE_{'CLOB' if is_json else 'VARCHAR' if around or is_checked else kind}")
            handler = cursor.outputtypehandler
            asked = handler and handler(cursor, SimpleNamespace(type_code=code, is_json=is_checked, internal_size=99))
            description.append((name, code, None, None, precision, scale, True))
            readers.append(self.printer(kind, around.sql("oracle")) if around else self.reader(kind, asked))
        cells = (zip(row, readers, strict=True) for row in rows)
        return description, [tuple(cell if cell is None else read(cell) for cell, read in row) for row in cells]

    def printer(self, kind, printed):
        if kind == "JSON":
            return lambda cell: SimpleNamespace(read=lambda: cell)
        if kind == "INTERVAL_DS":
            return str

        def to_char(cell):
            sign, day, clock, fraction, offset = re.fullmatch(r"(-?)(\S+) ([\d:]+)\.?(\d*) ?(.*)", cell).groups()
            moment = datetime.fromisoformat(f"{day} {clock}{offset}")
            if "SYS_EXTRACT_UTC" in printed:
                moment -= moment.utcoffset() or timedelta()
            whole = f"{sign or ' '}{moment.replace(tzinfo=None)}"
            return f"{whole}.{fraction:0<9}" if "FF9" in printed else whole

        assert "'SYYYY-MM-DD HH24:MI:SS" in printed
        return to_char

    def reader(self, kind, asked):
        import oracledb

        if kind == "NUMBER":
            return Decimal if asked is Decimal else lambda cell: float(cell) if "." in str(cell) else int(cell)
        if kind.startswith(("TIMESTAMP", "DATE")):
            return lambda cell: datetime.fromisoformat(cell).replace(tzinfo=None)
        return {
            "BINARY_FLOAT": single,
            "BINARY_DOUBLE": float,
            "VARCHAR IS JSON": str if asked else json.loads,
            "RAW": bytes.fromhex,
            "CLOB": lambda cell: SimpleNamespace(read=lambda: cell),
            "BLOB": lambda cell: SimpleNamespace(read=lambda: bytes.fromhex(cell)),
            "INTERVAL_YM": lambda cell: oracledb.IntervalYM(*map(int, cell.split())),
        }.get(kind, str)
