"""Users keep model directories for years. Every field that one stores is listed in model_format.txt.

A new field with a default only needs its line there. Any other change needs a new FORMAT and a tested migration.
"""

import dataclasses
import re
import typing
from pathlib import Path

from farvoice.scoring.calibration import Calibration
from farvoice.store import directory as store
from farvoice.systems.model import Model


def stored_fields(kind):
    for argument in typing.get_args(kind):
        yield from stored_fields(argument)
    if dataclasses.is_dataclass(kind):
        for name, hint in typing.get_type_hints(kind).items():
            spelled = re.sub(r"<class '|'>|\w+\.(?=\w)", "", str(hint))
            yield f"{kind.__name__}.{name}: {spelled}"
            yield from stored_fields(hint)


def test_the_stored_fields_are_those_of_format_1():
    assert store.FORMAT == 1
    found = sorted({line for kind in (Model, Calibration, store._Enrolment) for line in stored_fields(kind)})
    assert found == Path(__file__).with_name("model_format.txt").read_text().splitlines()
