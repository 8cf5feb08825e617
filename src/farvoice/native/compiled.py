"""How loops that BLAS cannot do are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math flag except those that assume away infinities and NaNs, which lattices rely on.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_SHARED_SOURCE = zlib.crc32(Path(__file__).read_bytes() + Path(__file__).with_name("simd.py").read_bytes())


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import its whole compiler and SciPy, which is half of a short command's time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba notices changes to a function's own file only."""
        return *super()._index_key(signature, codegen), _SHARED_SOURCE


def kernel(function: F) -> F:
    """Compile on first use and keep the machine code on disk."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def inlined(function: F) -> F:
    """For a helper inside a hot loop. It cannot allocate, and so need not count references to its arrays."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(F, numba.njit(**options)(function))
