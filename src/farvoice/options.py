"""Options are dataclass fields. Flags, help, config files and range checks all derive from the field."""

import argparse
import dataclasses
import difflib
import re
import sys
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from farvoice.errors import FarvoiceError, naming
from farvoice.files import parse_number, read_lines

_PLACEHOLDERS: dict[Any, str] = {bool: "true|false", int: "N", float: "X"}
# Settings of Kaldi's that its config files often state, and that are the only way here.
_ALWAYS = {"allow_downsample": ("true",), "allow_upsample": ("true",), "htk_compat": ("false",)}


def option(default: Any, help: str, low: float | None = None, high: float | None = None, choices: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high, "choices": choices})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def show(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, tuple):
        return " ".join(map(show, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _check(field: dataclasses.Field, value: Any) -> None:
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    for item in value if isinstance(value, tuple) else [value]:
        if choices and item not in choices:
            raise FarvoiceError(f"{flag(field.name)} must be one of {', '.join(choices)}, not '{item}'")
        if low is not None and item < low:
            raise FarvoiceError(f"{flag(field.name)} must be at least {show(low)}, not {show(item)}")
        if high is not None and item > high:
            raise FarvoiceError(f"{flag(field.name)} must be at most {show(high)}, not {show(item)}")


@dataclass(frozen=True)
class Options:
    """A group of options. A subclass's docstring is its heading in --help."""

    TAG = "options"  # lets the report find the options among all that a stamp records

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _check(field, getattr(self, field.name))


Group = TypeVar("Group", bound=Options)


def convert(text: str, kind: Any) -> Any:
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise FarvoiceError(f"'{text}' is neither true nor false")
        return text.lower() == "true"
    if kind is int:
        if not re.fullmatch(r"[+-]?\d{1,18}(\.0{1,2})?", text):
            raise FarvoiceError(f"'{text}' is not a whole number")
        return int(text.partition(".")[0])
    if kind is float:
        return parse_number(text)
    if kind is str:
        return text
    if kind == tuple[Path, ...]:
        return (Path(text).expanduser(),) if text else ()
    if typing.get_origin(kind) is tuple:
        # Among numbers separated by spaces, a comma between digits is a decimal comma.
        separators = r"[,;]?\s+|;" if re.search(r"\s", text) else "[,;]"
        return tuple(convert(item, typing.get_args(kind)[0]) for item in re.split(separators, text) if item)
    return Path(text).expanduser() if text else None


def _field_name(typed: str) -> str:
    return typed.lstrip("-").lower().replace("-", "_")


class Catalogue:
    """The options of some groups, by name. Turns typed text into checked values."""

    def __init__(self, groups: Iterable[type[Options]]) -> None:
        self.groups = list(dict.fromkeys(groups))
        self.fields = {field.name: field for group in self.groups for field in dataclasses.fields(group)}

    def assign(self, values: dict[str, Any], typed_name: str, text: str | None) -> None:
        """Lists of paths grow when repeated; otherwise the last value wins, and no value is true, as in Kaldi."""
        name = _field_name(typed_name)
        if name not in self.fields:
            if (text or "true").lower() in _ALWAYS.get(name, ()):
                return
            close = difflib.get_close_matches(name, self.fields, 1)
            raise FarvoiceError(f"unknown option {flag(name)}" + (f"; did you mean {flag(close[0])}?" if close else ""))
        field = self.fields[name]
        if text is None and field.type is not bool:
            raise FarvoiceError(f"{flag(name)} needs a value")
        text = "true" if text is None else text
        with naming(flag(name)):
            value = convert(text.lower() if field.metadata["choices"] else text, field.type)
        _check(field, value)
        values[name] = values.get(name, ()) + value if field.type == tuple[Path, ...] else value

    def read(self, path: Path) -> dict[str, Any]:
        """A config file: one `--name=value` a line. The dashes are optional, and a space or colon may stand for `=`."""
        values: dict[str, Any] = {}
        for number, line in read_lines(path):
            match = re.fullmatch(r"""([\w-]+)\s*[=:\s]\s*(?:"([^"]*)"|'([^']*)'|(.*?))(?:\s+#.*)?""", line)
            with naming(f"{path}:{number}"):
                if switch := re.fullmatch(r"(--[\w-]+)(?:=(true|false))?\s*(?:#.*)?", line):  # Kaldi's short forms
                    self.assign(values, switch[1], switch[2])
                elif match:
                    self.assign(values, match[1], next(text for text in match.groups()[1:] if text is not None))
                elif not line.startswith("#"):
                    raise FarvoiceError(f"expected --name=value or a # comment, found '{line}'")
        return values

    def describe(self, parser: argparse.ArgumentParser) -> None:
        for group in self.groups:
            heading = (group.__doc__ or "").split("\n")[0].rstrip(".")
            self.describe_some(parser, heading, [field.name for field in dataclasses.fields(group)])

    def describe_some(self, parser: argparse.ArgumentParser, heading: str, names: Iterable[str]) -> None:
        section = parser.add_argument_group(heading)
        for field in map(self.fields.__getitem__, names):
            default, choices = show(field.default), field.metadata["choices"]
            words = field.metadata["help"] + (f" (default: {default})" if default else "")
            shape = "|".join(choices or ()) or _PLACEHOLDERS.get(field.type, "VALUE")
            section.add_argument(flag(field.name), metavar=shape, help=words.replace("%", "%%"))

    def split(self, arguments: Sequence[str], others: Iterable[str] = ()) -> tuple[dict[str, Any], list[str]]:
        """Take our `--name value` pairs from a command line; leave positional arguments and the flags in `others`."""
        values: dict[str, Any] = {}
        rest, words = [], iter(arguments)
        for word in words:
            name, equals, text = word.partition("=")
            if word == "--":
                rest += [word, *words]
            elif not word.startswith("--") or name in others:
                rest.append(word)
            else:
                value = text if equals else next(words, None)
                if value is None or (not equals and re.fullmatch(r"--[\w-]+", value)):
                    if name[2:].replace("-", "_") in self.fields:
                        raise FarvoiceError(f"{name} needs a value")
                    value = ""
                key = _field_name(name)
                old = values.get(key)
                self.assign(values, name, value)
                if isinstance(old, Path | tuple) and old != values[key] and self.fields[key].type != tuple[Path, ...]:
                    print(f"farvoice: {flag(key)} was given twice, and only the last counts", file=sys.stderr)
        return values, rest


def build(group: type[Group], values: Mapping[str, Any]) -> Group:
    """The group's defaults, overridden by those of `values` that belong to it."""
    return group(**{field.name: values[field.name] for field in dataclasses.fields(group) if field.name in values})


class Parser(argparse.ArgumentParser):
    """argparse whose complaints are one line, like every other user error."""

    def __init__(self, prog: str, description: str | None = None, **more: Any) -> None:
        more.update(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)
        super().__init__(prog, description=description, **more)

    def error(self, message: str) -> NoReturn:
        raise FarvoiceError(f"{message} (see {self.prog} --help)")
