"""Guesses with their evidence, and the conventions file that they make."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

_PLAIN = re.compile(r"[A-Za-z_/][\w./-]*|\d+ [a-z]+", re.ASCII)
_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_WIDTH = 116


@dataclass
class Proposal:
    """A mapping in the file: each field's value, and the comments that stand above it."""

    fields: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, list[str]] = field(default_factory=dict)
    unconfirmed: list[str] = field(default_factory=list)

    def guess(self, name: str, value: Any, evidence: str = "") -> None:
        self.fields[name] = value
        self.comments[name] = [evidence] if evidence else []

    def unsure(self, name: str, sentence: str) -> None:
        """Say what the data does not settle about a field, whether or not it has a guess."""
        self.note(name, f"Cannot tell {sentence}")
        if name not in self.unconfirmed:
            self.unconfirmed.append(name)

    def note(self, name: str, sentence: str) -> None:
        self.comments.setdefault(name, []).append(sentence)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def conventions_text(dimensions: dict[str, Proposal], notes: Sequence[str], stream: bool = False) -> str:
    lines = _comment("Inferred from the data. Review each guess, and above all each 'Cannot tell'.", "")
    lines += _comment("No repair rests on a field in 'unconfirmed'. Once you have checked one, remove it there.", "")
    lines += ["format: 1", *["stream: true"] * stream, "dimensions:"]
    for name, proposal in dimensions.items():
        lines += [f"  {_scalar(name)}:", *_mapping(proposal, "    "), ""]
    for note in notes:
        lines += _comment(note, "")
    return "\n".join(lines).rstrip() + "\n"


def _mapping(proposal: Proposal, indent: str) -> list[str]:
    lines = []
    for name, comments in proposal.comments.items():
        lines += [line for comment in comments for line in _comment(comment, indent)]
        if name not in proposal.fields:
            continue
        value = proposal.fields[name]
        if isinstance(value, list) and value and isinstance(value[0], Proposal):
            lines.append(f"{indent}{name}:")
            lines += [line for item in value for line in _item(item, indent + "  ")]
        else:
            lines.append(f"{indent}{name}: {_scalar(value)}")
    if proposal.unconfirmed:
        lines.append(f"{indent}unconfirmed: {_scalar(proposal.unconfirmed)}")
    return lines


def _item(proposal: Proposal, indent: str) -> list[str]:
    lines = _mapping(proposal, indent + "  ")
    first = next(index for index, line in enumerate(lines) if not line.lstrip().startswith("#"))
    return [*(line[2:] for line in lines[:first]), f"{indent}- {lines[first].lstrip()}", *lines[first + 1 :]]


def _scalar(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_scalar(each)}' for name, each in value.items())}}}"
    if not isinstance(value, str):
        return "null" if value is None else str(value)
    if _PLAIN.fullmatch(value) and value.casefold() not in _YAML_WORDS:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=value.isprintable(), width=2**30).strip()


def _comment(text: str, indent: str) -> list[str]:
    # A line break in a user's name would end the comment, and an escape code would reach the terminal.
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    lines = textwrap.wrap(printable, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]
