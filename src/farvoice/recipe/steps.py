"""A step's command line, derived from the signature of its module's `run` function.

Positional parameters are positional arguments, keyword-only ones are flags, and a parameter whose type is a group of
options brings that group's flags. `runner` and `settings` are supplied.
"""

import importlib
import inspect
import pkgutil
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import farvoice.steps
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import JobOptions, Runner
from farvoice.options import Catalogue, Options, Parser, build, convert, flag

_SUPPLIED = ("runner", "settings")


def step_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(farvoice.steps.__path__) if not module.ispkg]


def _is_group(kind: Any) -> bool:
    return inspect.isclass(kind) and issubclass(kind, Options)


class Step:
    def __init__(self, name: str) -> None:
        if name not in step_names():
            raise FarvoiceError(f"unknown step '{name}'; the steps are {', '.join(step_names())}")
        self.name, self._module = name, importlib.import_module(f"farvoice.steps.{name}")
        self._parameters = inspect.signature(self._module.run).parameters
        parameter_groups = [p.annotation for p in self._parameters.values() if _is_group(p.annotation)]
        # A step that takes the raw `settings` lists in SETTINGS the groups that it looks for there.
        self.groups = [*parameter_groups, *getattr(self._module, "SETTINGS", ())]
        if "runner" in self._parameters:
            self.groups.append(JobOptions)
        self._plain = [p for p in self._parameters.values() if p.name not in _SUPPLIED and not _is_group(p.annotation)]

    def _parser(self) -> Parser:
        parser = Parser(self.name, self._module.__doc__)
        for parameter in self._plain:
            kind = (typing.get_args(parameter.annotation) or [parameter.annotation])[0]
            if parameter.kind is not parameter.KEYWORD_ONLY:
                parser.add_argument(
                    parameter.name, type=kind, nargs="+" if parameter.kind is parameter.VAR_POSITIONAL else None
                )
            elif kind is bool:
                parser.add_argument(flag(parameter.name), type=lambda text: convert(text, bool), metavar="true|false")
            else:
                parser.add_argument(flag(parameter.name), type=kind)
            if parameter.default is not parameter.empty:
                parser.set_defaults(**{parameter.name: parameter.default})
        if self.groups:
            parser.add_argument("--config", type=Path, metavar="FILE", help="options, one --name=value a line")
        Catalogue(self.groups).describe(parser)
        return parser

    def run(
        self, arguments: Sequence[str], base: Callable[[Path | None], dict[str, Any]], **runner_fields: Any
    ) -> None:
        """`base` gives the settings that the command line overrides, from its --config if it has one."""
        plain_flags = ["--help", "--config", *(flag(parameter.name) for parameter in self._plain)]
        values, rest = Catalogue(self.groups).split(arguments, plain_flags)
        given = vars(self._parser().parse_args(rest))
        settings = base(given.get("config")) | values
        given |= {"settings": settings, "runner": Runner(build(JobOptions, settings), **runner_fields)}
        positional: list[Any] = []
        keywords = {}
        for name, parameter in self._parameters.items():
            value = build(parameter.annotation, settings) if _is_group(parameter.annotation) else given[name]
            if parameter.kind is parameter.KEYWORD_ONLY:
                keywords[name] = value
            else:
                positional += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
        self._module.run(*positional, **keywords)
