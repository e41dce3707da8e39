"""Read the package's public names and arguments, and hold them against those of its releases.

tests/public_names.ini describes its own format. As a program, this prints what is broken, or with `record` adds to that
file what is new.
"""

import argparse
import ast
import dis
import inspect
import sys
import textwrap
import tomllib
from configparser import ConfigParser
from contextlib import redirect_stdout, suppress
from functools import cache, reduce
from importlib import import_module
from io import StringIO
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType
from typing import NamedTuple, get_args
from unittest.mock import patch

from pydantic import BaseModel

PACKAGE = "airflow_provider_integrity"
FILE = Path(__file__).parents[1] / "public_names.ini"
COMMAND, PROJECT = "command", "pyproject.toml"


def recorded():
    """For each section, each line's key and its items."""
    file = ConfigParser(delimiters=[":"], interpolation=None)
    file.optionxform = str
    file.read_string(FILE.read_text())
    return {
        section: {key: text.replace("\n", " ").split(", ") if text else [] for key, text in file[section].items()}
        for section in file.sections()
    }


def breaks(section, lines):
    """What a program written against these lines would trip over."""
    found = []
    for key, old in lines.items():
        try:
            new = current(section, key)
        except (AttributeError, ImportError, KeyError, TypeError) as error:
            found.append(f"[{section}] {key}: cannot be reached ({error})")
            continue
        if key.endswith("()"):
            problems = _broken_calls(_parameters(old), _parameters(new))
        elif key.endswith(" abstract"):
            problems = [f"{name} must now be overridden" for name in new if name not in old]
        else:
            problems = [f"{item} is gone" for item in old if item not in new]
        found += [f"[{section}] {key}: {problem}" for problem in problems]
    return found


# Arguments


class Parameter(NamedTuple):
    position: int | None
    by_name: bool
    default: str | None


def _parameters(items):
    found, positional = {}, True
    for at, item in enumerate(items):
        name, has_default, default = item.partition("=")
        positional &= not name.startswith("*")
        by_name = "/" not in items[at:]
        if name.startswith("*") and name != "*":
            found["**kwargs" if name.startswith("**") else "*args"] = Parameter(None, False, "")
        elif name not in ("*", "/"):
            position = len(found) if positional else None
            found[name if by_name else f"argument {at + 1}"] = Parameter(
                position, by_name, default if has_default else None
            )
    return found


def _broken_calls(old, new):
    at_position = {parameter.position: name for name, parameter in new.items() if parameter.position is not None}
    unmatched = dict(new)
    for name, was in old.items():
        now = unmatched.pop(name if was.by_name or was.position is None else at_position.get(was.position), None)
        if now is None:
            yield f"{name} is gone"
        elif was.position not in (None, now.position):
            yield f"{name} has moved"
        elif was.default not in (None, now.default):
            yield f"{name} no longer defaults to {was.default}"
    yield from (f"{name} is new and required" for name, parameter in unmatched.items() if parameter.default is None)


def _with_default(name, value):
    shown = repr(value).replace(", ", ",")
    return f"{name}={'...' if ' at 0x' in shown else shown}"


def _signature(function, *, skip=0):
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    bare = inspect.Signature([one.replace(annotation=one.empty, default=one.empty) for one in parameters])
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    items = filter(None, str(bare)[1:-1].split(", "))
    return [_with_default(item, defaults[item]) if item in defaults else item for item in items]


def _constructor(cls):
    """With the arguments that `**kwargs` hands on to a base class of ours, as an operator's does."""
    own = [vars(base)["__init__"] for base in _our_classes(cls) if "__init__" in vars(base)]
    items = _signature(own[0], skip=1) if own else _signature(cls)
    for inherited in own[1:]:
        if items and items[-1].startswith("**"):
            taken = {item.partition("=")[0] for item in items[:-1]}
            items[-1:] = [item for item in _signature(inherited, skip=1) if item.partition("=")[0] not in taken]
    return items


# What the package has today


def current(section, key):
    if section == PROJECT:
        return _project()[key]
    if section == COMMAND:
        return _command()[key]
    module = import_module(PACKAGE + section.rstrip("."))
    path, _, aspect = key.removesuffix("()").partition(" ")
    if key == "names":
        return [name for name in recorded()[section][key] if hasattr(module, name)]
    *owners, last = path.split(".")
    owner = reduce(_member, owners, module)
    found = _member(owner, last)
    if aspect:
        return ASPECTS[aspect](found)
    if inspect.isclass(found):
        return _constructor(found)
    takes_self = inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, last))
    return _signature(found, skip=int(takes_self))


def _member(owner, name):
    """A part of a result is reached by its field, so that its class may have any name."""
    if _is_model(owner) and name in owner.model_fields:
        return _model_in(owner.model_fields[name].annotation)
    return getattr(owner, name)


def _is_model(value):
    return inspect.isclass(value) and issubclass(value, BaseModel)


def _model_in(annotation):
    return annotation if _is_model(annotation) else next(filter(None, map(_model_in, get_args(annotation))), None)


def _our_classes(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith(PACKAGE)]


def _is_method(cls, name):
    return isinstance(inspect.getattr_static(cls, name, None), classmethod | staticmethod | FunctionType)


def _public(names):
    return [name for name in dict.fromkeys(names) if not name.startswith(("_", "model_"))]


def _attributes(cls):
    """Fields, properties, class attributes, and what a constructor sets."""
    names = []
    for base in _our_classes(cls):
        names += [*inspect.get_annotations(base), *vars(base)]
        if inspect.isfunction(constructor := inspect.unwrap(vars(base).get("__init__"))):
            names += [step.argval for step in dis.get_instructions(constructor) if step.opname == "STORE_ATTR"]
    return [name for name in _public(names) if not _is_method(cls, name)]


ASPECTS = {
    "has": _attributes,
    "extends": lambda cls: [base.__name__ for base in cls.__mro__[1:]],
    "abstract": lambda cls: sorted(getattr(cls, "__abstractmethods__", ())),
    "templates": lambda cls: list(cls.template_fields),
    "is": lambda text: [repr(text)],
}


def _defined(module):
    """And not merely imported."""
    names = []
    for node in ast.parse(Path(module.__file__).read_text()).body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        names += [getattr(target, "id", getattr(target, "name", "_")) for target in targets]
    return _public(names)


def _project():
    project = tomllib.loads((Path(import_module(PACKAGE).__file__).parents[1] / PROJECT).read_text())["project"]
    groups = {"scripts": project["scripts"], **project["entry-points"]}
    assert all(resolve_name(target) for group in groups.values() for target in group.values())
    lines = {group: [f"{name}={target}" for name, target in points.items()] for group, points in groups.items()}
    return {**lines, "extras": list(project["optional-dependencies"])}


@cache
def _command():
    """The parser is caught at work, so that the code that builds it may be anywhere."""
    parse = argparse.ArgumentParser.parse_known_args
    with (
        patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=parse) as spy,
        redirect_stdout(StringIO()),
        suppress(SystemExit),
    ):
        resolve_name(f"{PACKAGE}.cli:main")(["--version"])
    return dict(_command_lines("integrity", spy.call_args_list[0].args[0]))


def _command_lines(command, parser):
    def item(name, action):
        name += "..." * (action.nargs in ("*", "+"))
        if action.default == argparse.SUPPRESS:
            return _with_default(name, None)
        return name if action.required and action.nargs != "*" else _with_default(name, action.default)

    actions = [action for action in parser._actions if not isinstance(action, argparse._SubParsersAction)]
    positional = [item(action.dest, action) for action in actions if not action.option_strings]
    flags = [item(flag, action) for action in actions for flag in action.option_strings if action.dest != "help"]
    yield f"{command}()", [*positional, *["/"] * bool(positional), "*", *flags]
    for action in parser._actions:
        if action not in actions:
            for name, subparser in action.choices.items():
                yield from _command_lines(f"{command} {name}", subparser)
        elif action.choices:
            yield f"{command} {(action.option_strings or [action.dest])[-1]}", list(map(str, action.choices))


# Recording a release


def _module_lines(section, names):
    module = import_module(PACKAGE + section.rstrip("."))
    # Without an `__all__` the list is kept by hand, since a module also holds helpers of its own.
    names = list(dict.fromkeys([*names, *getattr(module, "__all__", ())])) or _defined(module)
    yield "names", names
    for name in names:
        value = getattr(module, name)
        if inspect.isclass(value) and _our_classes(value):
            yield from _class_lines(name, value)
        elif inspect.isfunction(value):
            yield f"{name}()", _signature(value)
        elif isinstance(value, str):
            yield f"{name} is", [repr(value)]


def _class_lines(path, cls):
    """What a base class already says is left out. mypy holds an override to the method that it overrides."""
    parent = cls.__mro__[1]
    is_operator = hasattr(cls, "template_fields")
    if not _is_model(cls) and "__init__" in vars(cls) and not hasattr(cls, "__members__"):
        yield f"{path}()", _constructor(cls)
    if is_operator:  # Airflow calls its methods, and a DAG does not
        yield f"{path} templates", ASPECTS["templates"](cls)
        return
    inherits = _our_classes(parent) and not _is_model(cls)
    if inherits or issubclass(cls, Exception):
        yield f"{path} extends", [parent.__name__]
    if any(base.__name__ == "ABC" for base in cls.__mro__):
        yield f"{path} abstract", ASPECTS["abstract"](cls)
    if own := [name for name in _attributes(cls) if not (inherits and name in _attributes(parent))]:
        yield f"{path} has", own
    for name in _public(name for base in _our_classes(cls) for name in vars(base)):
        if _is_method(cls, name) and not (inherits and hasattr(parent, name)):
            takes_self = inspect.isfunction(inspect.getattr_static(cls, name))
            yield f"{path}.{name}()", _signature(getattr(cls, name), skip=int(takes_self))
    for name, field in cls.model_fields.items() if _is_model(cls) else ():
        if part := _model_in(field.annotation):
            yield from _class_lines(f"{path}.{name}", part)


def record():
    text = FILE.read_text().partition("\n[")[0]
    for section, lines in recorded().items():
        whole = {PROJECT: _project, COMMAND: _command}.get(section)
        lines |= whole() if whole else _module_lines(section, lines.get("names", ()))
        text += f"\n[{section}]\n"
        for key, items in lines.items():
            line = f"{key}: {', '.join(items)}"
            wrapped = textwrap.fill(line, 120, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
            text += f"{wrapped}\n"
    FILE.write_text(text)


if __name__ == "__main__":
    if broken := [problem for section, lines in recorded().items() for problem in breaks(section, lines)]:
        sys.exit("\n".join(broken))
    if sys.argv[1:] == ["record"]:
        record()
