"""Functions of text, as each server must be given them to answer as DuckDB does."""

from sqlglot import exp

from ...probe.sql import Node, number, sql, string
from ...probe.types import TEXT, Kind
from .terms import BOOLEAN, INTEGER, MayDifferError, NodeRule, Term, TermBuilder, require, whole_number

# What DuckDB trims: Unicode's space separators.
_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_MOST_REPLACEMENTS = 80
_MATCHES = (
    exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Like, exp.Contains, exp.StartsWith, exp.EndsWith,
)  # fmt: skip


def printed(builder: TermBuilder, value: Term) -> Term:
    """A cast to text, for the types whose canonical text is what DuckDB prints."""
    if value.kind is Kind.TEXT:
        return builder.exact(value.node)
    require(builder.is_tested and value.kind in (Kind.INTEGER, Kind.DATE, Kind.TIMESTAMP, Kind.UUID))
    require(not value.type.zoned)
    builder.require_short(value.node)
    return Term(builder.engine.text(value.node, value.type), TEXT)


def _change_case(builder: TermBuilder, node: Node) -> Term:
    """Against literals, only the letters that are or become one of theirs can matter."""
    others = [other for other in node.parent.iter_expressions() if other is not node] if node.parent else []
    is_matched = isinstance(node.parent, _MATCHES) and node.arg_key == "this" and all(one.is_string for one in others)
    is_matched |= isinstance(node.parent, exp.EQ | exp.NEQ) and others[0].is_string
    letters = {letter for other in others for letter in other.name} if is_matched else None
    return _in_case(builder, builder.text(node.this), type(node), letters)


def _in_case(builder: TermBuilder, text: Term, function: type[Node], letters: set[str] | None) -> Term:
    """Letter by letter from DuckDB's own table, since a server's depends on its locale, collation and version."""
    require(builder.is_tested)
    changes = builder.cases[function]
    if letters is not None:
        changes = {old: new for old, new in changes.items() if old in letters or new in letters}
    if not changes:
        return text
    if not builder.has("translate"):
        require(len(changes) <= _MOST_REPLACEMENTS)
        node = text.node
        for old, new in changes.items():
            node = builder.engine.native("REPLACE({text}, {old}, {new})", text=node, old=string(old), new=string(new))
        return builder.exact(node)
    operation = function.key if letters is None else "translate"
    return builder.call(operation, TEXT, text, string("".join(changes)), string("".join(changes.values())))


def _like(builder: TermBuilder, node: Node) -> Term:
    text, pattern = (builder.term(part, {Kind.TEXT}) for part in (node.this, node.expression))
    if not pattern.node.is_string or "_" in pattern.node.name:
        require(builder.functions.encoding)  # or else `_` stands for one byte
    has_escape = isinstance(node.parent, exp.Escape)
    if text.node.is_string:
        text = builder.exact(text.node)
    if isinstance(node, exp.ILike):
        require(pattern.node.is_string and builder.is_unicode)
        lowered = "".join(builder.cases[exp.Lower].get(letter, letter) for letter in pattern.node.name)
        text, pattern = _in_case(builder, text, exp.Lower, set(lowered)), Term(string(lowered), TEXT)
    like = exp.Like(this=text.node.copy(), expression=pattern.node.copy(), negate=node.args.get("negate"))
    if pattern.node.is_string or has_escape:
        return Term(like, BOOLEAN)
    like.set("expression", sql("REPLACE($pattern, '!', '!!')", pattern=pattern.node))  # or a backslash would escape
    return Term(exp.Escape(this=like, expression=string("!")), BOOLEAN)


def _escape(builder: TermBuilder, node: Node) -> Term:
    escape = node.expression.name
    require(node.expression.is_string and len(escape) == 1 and escape.isascii() and not escape.isalpha())
    require(escape not in "%_")
    return Term(node, builder.term(node.this).type)


def _length(builder: TermBuilder, node: Node) -> Term:
    require(not node.args.get("binary"))
    return builder.call("length", INTEGER, builder.text(node.this))


def _substring(builder: TermBuilder, node: Node) -> Term:
    text, start = builder.text(node.this), number(whole_number(node.args.get("start"), 1))
    if node.args.get("length") is None:
        return builder.call("substring_from", TEXT, text, start)
    length = number(whole_number(node.args["length"], 0))
    return builder.call("substring", TEXT, text, start, length)


def _left_or_right(builder: TermBuilder, node: Node) -> Term:
    return builder.call(node.key, TEXT, builder.text(node.this), number(whole_number(node.expression, 0)))


def _trim(builder: TermBuilder, node: Node) -> Term:
    require(node.expression is None or (node.expression.is_string and node.expression.name))
    text, trimmed = builder.text(node.this), node.expression.name if node.expression else _SPACES
    function = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "trim")
    return builder.call(function, TEXT, text, string(builder.functions.trim_argument(function, trimmed)))


def _sought(node: Node | None) -> Node:
    """Engines disagree on where an empty text is found."""
    if node is None or not node.is_string or not node.name:
        raise MayDifferError
    return node


def _replace(builder: TermBuilder, node: Node) -> Term:
    operands = builder.text(node.this), _sought(node.expression), builder.text(node.args.get("replacement"))
    require(node.args["replacement"].is_string or not builder.functions.replace_may_ignore_null)
    return builder.call("replace", TEXT, *operands)


def _position(builder: TermBuilder, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 2)
    return builder.call("position", INTEGER, builder.text(node.this), _sought(node.args.get("substr")))


def _holds(builder: TermBuilder, node: Node) -> Term:
    part = "".join(f"!{letter}" if letter in "!%_" else letter for letter in _sought(node.expression).name)
    pattern = "%" * (not isinstance(node, exp.StartsWith)) + part + "%" * (not isinstance(node, exp.EndsWith))
    return builder.call("like_escaped", BOOLEAN, builder.text(node.this), string(pattern))


def _join(builder: TermBuilder, node: Node) -> Term:
    """`||` is NULL if a part is, and CONCAT skips that part."""
    require(builder.is_tested)
    terms = [builder.term(part) for part in node.iter_expressions()]
    texts = [term.node if term.kind in (Kind.TEXT, Kind.NULL) else printed(builder, term).node for term in terms]
    if isinstance(node, exp.Concat):
        texts = [sql("COALESCE($text, '')", text=text) for text in texts]
    joined = builder.engine.concat(texts)
    is_exact = any(term.kind is Kind.TEXT and not term.node.is_string for term in terms)
    return Term(joined, TEXT) if is_exact else builder.exact(joined)


RULES: dict[type[Node], NodeRule] = {
    **dict.fromkeys((exp.Lower, exp.Upper), _change_case),
    **dict.fromkeys((exp.Like, exp.ILike), _like),
    exp.Escape: _escape,
    exp.Length: _length,
    exp.Substring: _substring,
    **dict.fromkeys((exp.Left, exp.Right), _left_or_right),
    exp.Trim: _trim,
    exp.Replace: _replace,
    exp.StrPosition: _position,
    **dict.fromkeys((exp.Contains, exp.StartsWith, exp.EndsWith), _holds),
    **dict.fromkeys((exp.DPipe, exp.Concat), _join),
}
