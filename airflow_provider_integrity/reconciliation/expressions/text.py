"""Functions of text, as each server must be given them to answer as DuckDB does."""

from sqlglot import exp

from ...probe.sql import Node, number, sql, string
from ...probe.types import TEXT, Kind
from .terms import BOOLEAN, INTEGER, MayDifferError, Rule, Server, Term, require, whole_number

# What DuckDB trims: Unicode's space separators.
_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_MOST_REPLACEMENTS = 80
_MATCHES = (
    exp.EQ,
    exp.NEQ,
    exp.NullSafeEQ,
    exp.NullSafeNEQ,
    exp.In,
    exp.Like,
    exp.Contains,
    exp.StartsWith,
    exp.EndsWith,
)
_POSITION = "POSITION({b} IN {a})"


def printed(server: Server, value: Term) -> Term:
    """A cast to text, for the types whose canonical text is what DuckDB prints."""
    if value.kind is Kind.TEXT:
        return server.exact(value.node)
    require(server.is_tested and value.kind in (Kind.INTEGER, Kind.DATE, Kind.TIMESTAMP, Kind.UUID))
    require(not value.type.zoned)
    server.require_short(value.node)
    return Term(server.engine.text(value.node, value.type), TEXT)


def _change_case(server: Server, node: Node) -> Term:
    """Against literals, only the letters that are or become one of theirs can matter."""
    others = [other for other in node.parent.iter_expressions() if other is not node] if node.parent else []
    is_matched = isinstance(node.parent, _MATCHES) and node.arg_key == "this" and all(one.is_string for one in others)
    is_matched |= isinstance(node.parent, exp.EQ | exp.NEQ) and others[0].is_string
    letters = {letter for other in others for letter in other.name} if is_matched else None
    return _in_case(server, server.text(node.this), type(node), letters)


def _in_case(server: Server, text: Term, function: type[Node], letters: set[str] | None) -> Term:
    """Letter by letter from DuckDB's own table, since a server's depends on its locale, collation and version."""
    require(server.is_tested)
    changes = server.cases[function]
    if letters is not None:
        changes = {old: new for old, new in changes.items() if old in letters or new in letters}
    if not changes:
        return text
    if server.name == "mysql":  # it has no TRANSLATE
        require(len(changes) <= _MOST_REPLACEMENTS)
        node = text.node
        for old, new in changes.items():
            node = server.engine.native("REPLACE({text}, {old}, {new})", text=node, old=string(old), new=string(new))
        return server.exact(node)
    template = server.choose("TRANSLATE({a}, {b}, {c})")
    if server.name == "postgres" and letters is None:  # it searches the table for each letter, so spare ASCII that
        template = f"CASE WHEN octet_length({{a}}) = length({{a}}) THEN {function.key}({{a}}) ELSE {template} END"
    return server.spell(template, TEXT, text, string("".join(changes)), string("".join(changes.values())))


def _like(server: Server, node: Node) -> Term:
    text, pattern = (server.term(part, {Kind.TEXT}) for part in (node.this, node.expression))
    if not pattern.node.is_string or "_" in pattern.node.name:
        require(server.encoding != "SQL_ASCII")  # where `_` stands for one byte
    has_escape = isinstance(node.parent, exp.Escape)
    if text.node.is_string:
        text = server.exact(text.node)
    if isinstance(node, exp.ILike):
        require(pattern.node.is_string and server.is_unicode)
        lowered = "".join(server.cases[exp.Lower].get(letter, letter) for letter in pattern.node.name)
        text, pattern = _in_case(server, text, exp.Lower, set(lowered)), Term(string(lowered), TEXT)
    like = exp.Like(this=text.node.copy(), expression=pattern.node.copy(), negate=node.args.get("negate"))
    if pattern.node.is_string or has_escape:
        return Term(like, BOOLEAN)
    like.set("expression", sql("REPLACE($pattern, '!', '!!')", pattern=pattern.node))  # or a backslash would escape
    return Term(exp.Escape(this=like, expression=string("!")), BOOLEAN)


def _escape(server: Server, node: Node) -> Term:
    escape = node.expression.name
    require(node.expression.is_string and len(escape) == 1 and escape.isascii() and not escape.isalpha())
    require(escape not in "%_")
    return Term(node, server.term(node.this).type)


def _length(server: Server, node: Node) -> Term:
    require(not node.args.get("binary"))
    return server.spell(server.choose("LENGTH({a})", mysql="CHAR_LENGTH({a})"), INTEGER, server.text(node.this))


def _substring(server: Server, node: Node) -> Term:
    text, start = server.text(node.this), number(whole_number(node.args.get("start"), 1))
    if node.args.get("length") is None:
        return server.spell(server.choose("SUBSTR({a}, {b})"), TEXT, text, start)
    length = number(whole_number(node.args["length"], 0))
    return server.spell(server.choose("SUBSTR({a}, {b}, {c})"), TEXT, text, start, length)


def _left(server: Server, node: Node) -> Term:
    length = number(whole_number(node.expression, 0))
    return server.spell(server.choose("SUBSTR({a}, 1, {b})"), TEXT, server.text(node.this), length)


def _right(server: Server, node: Node) -> Term:
    template = server.choose("RIGHT({a}, {b})", trino="reverse(substr(reverse({a}), 1, {b}))")
    return server.spell(template, TEXT, server.text(node.this), number(whole_number(node.expression, 0)))


def _trim(server: Server, node: Node) -> Term:
    require(node.expression is None or (node.expression.is_string and node.expression.name))
    text, trimmed = server.text(node.this), node.expression.name if node.expression else _SPACES
    function = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(node.args.get("position") or "", "TRIM")
    if server.name == "mysql":  # its TRIM removes a string, not any of a set of characters
        any_of = "[" + "".join(f"\\x{{{ord(character):x}}}" for character in trimmed) + "]+"
        ends = [rf"\A{any_of}"] * (function != "RTRIM") + [rf"{any_of}\z"] * (function != "LTRIM")
        return server.spell("REGEXP_REPLACE({a}, {b}, '')", TEXT, text, string("|".join(ends)))
    template = server.choose(f"{function}({{a}}, {{b}})", snowflake=f"{function}(CAST({{a}} AS VARCHAR), {{b}})")
    return server.spell(template, TEXT, text, string(trimmed))


def _sought(node: Node | None) -> Node:
    """Engines disagree on where an empty text is found."""
    if node is None or not node.is_string or not node.name:
        raise MayDifferError
    return node


def _replace(server: Server, node: Node) -> Term:
    operands = server.text(node.this), _sought(node.expression), server.text(node.args.get("replacement"))
    require(server.name != "mysql" or node.args["replacement"].is_string)  # MariaDB may overlook a NULL there
    return server.spell(server.choose("REPLACE({a}, {b}, {c})"), TEXT, *operands)


def _position(server: Server, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 2)
    return server.spell(server.choose(_POSITION), INTEGER, server.text(node.this), _sought(node.args.get("substr")))


def _holds(server: Server, node: Node) -> Term:
    part = "".join(f"!{letter}" if letter in "!%_" else letter for letter in _sought(node.expression).name)
    pattern = "%" * (not isinstance(node, exp.StartsWith)) + part + "%" * (not isinstance(node, exp.EndsWith))
    return server.spell(server.choose("{a} LIKE {b} ESCAPE '!'"), BOOLEAN, server.text(node.this), string(pattern))


def _join(server: Server, node: Node) -> Term:
    """`||` is NULL if a part is, and CONCAT skips that part."""
    require(server.is_tested)
    terms = [server.term(part) for part in node.iter_expressions()]
    texts = [term.node if term.kind in (Kind.TEXT, Kind.NULL) else printed(server, term).node for term in terms]
    if isinstance(node, exp.Concat):
        texts = [sql("COALESCE($text, '')", text=text) for text in texts]
    joined = server.engine.concat(texts)
    is_exact = any(term.kind is Kind.TEXT and not term.node.is_string for term in terms)
    return Term(joined, TEXT) if is_exact else server.exact(joined)


RULES: dict[type[Node], Rule] = {
    **dict.fromkeys((exp.Lower, exp.Upper), _change_case),
    **dict.fromkeys((exp.Like, exp.ILike), _like),
    exp.Escape: _escape,
    exp.Length: _length,
    exp.Substring: _substring,
    exp.Left: _left,
    exp.Right: _right,
    exp.Trim: _trim,
    exp.Replace: _replace,
    exp.StrPosition: _position,
    **dict.fromkeys((exp.Contains, exp.StartsWith, exp.EndsWith), _holds),
    **dict.fromkeys((exp.DPipe, exp.Concat), _join),
}
