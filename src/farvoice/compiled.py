"""How loops that BLAS cannot do are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math flag except those that assume away infinities and NaNs, which lattices rely on.
_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile on first use and keep the machine code on disk."""
    return cast(F, numba.njit(cache=True, fastmath=_FLAGS, error_model="numpy")(function))


def inlined(function: F) -> F:
    """For a helper inside a hot loop: a real call would count references to each array that it is given."""
    return cast(F, numba.njit(inline="always", fastmath=_FLAGS, error_model="numpy")(function))
