"""How loops that BLAS cannot do are compiled, and how their machine code is kept on disk.

numba is slow to load, so it is imported only when the first kernel is called.

numba's cache keeps an index for each function, which points to numbered files of machine code. Two processes that
compile one function at the same time both take the first free number, so the index of one can end up pointing to the
code of the other. That code may be for another processor, other argument types or an older source, and numba loads it
without a check. So we put all three into the function's name, after which numba names its files. Processes that write
the same file then write the same code.
"""

import functools
import hashlib
import os
import types
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Every fast-math flag except those that assume away infinities and NaNs, which lattices rely on.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_SHARED_SOURCES = (__file__, str(Path(__file__).with_name("simd.py")))
_QUICK_START_NUMBA = "0.68."  # the releases whose internals `_load_without_compiler` has been tested with


@functools.cache
def _digest(source_file: str) -> str:
    return hashlib.sha256(Path(source_file).read_bytes()).hexdigest()


@functools.cache
def processor() -> tuple[str, str]:
    """The name and the features of the processor that numba compiles for, such as "znver3" and "+avx2,-avx512f"."""
    from llvmlite import binding
    from numba import config

    name, features = vars(config)["CPU_NAME"], vars(config)["CPU_FEATURES"]  # None unless the user has set them
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot list them on every platform
            features = ""
    return name or binding.get_host_cpu_name(), features


@functools.cache
def _numba() -> Any:
    """Import numba, and let compiled code call the functions that this module wraps."""
    import numba
    from numba.extending import typeof_impl

    typeof_impl.register(_Compilable)(lambda function, context: numba.typeof(function.dispatcher))
    return numba


def _load_without_compiler(dispatcher: Any) -> None:
    """Before it loads cached code, numba imports its whole compiler and SciPy. That doubles a short command's time.

    numba has no public way to skip this, so other releases of it simply start more slowly.
    """
    from numba.core.runtime import rtsys

    rtsys.initialize(dispatcher.targetctx)
    dispatcher._cache.load_overload = dispatcher._cache._load_overload


def _kind(argument: Any) -> Any:
    """Arguments of one kind have one numba type. This is many times quicker than `numba.typeof`."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim, argument.flags.num
    return (type(argument), *map(_kind, argument)) if isinstance(argument, tuple) else type(argument)


class _Compilable:
    """A function that compiled code can call. When Python calls it, it runs as plain Python."""

    def __init__(self, function: Any, **options: Any) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, _OPTIONS | options

    @functools.cached_property
    def dispatcher(self) -> Any:
        """It needs no cache, because its code becomes part of each kernel that calls it."""
        return _numba().njit(**self._options)(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


class _Kernel(_Compilable):
    """A function that is compiled when Python calls it, once for each combination of argument types."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._sources = [_digest(file) for file in (function.__code__.co_filename, *_SHARED_SOURCES)]
        self._by_kinds: dict[Hashable, Any] = {}
        self._by_signature: dict[Hashable, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        kinds = _kind(arguments)
        if kinds not in self._by_kinds:
            signature = tuple(map(_numba().typeof, arguments))
            if signature not in self._by_signature:
                self._by_signature[signature] = self._cached_dispatcher(signature)
            self._by_kinds[kinds] = self._by_signature[signature]
        return self._by_kinds[kinds](*arguments)

    def _cached_dispatcher(self, signature: tuple[Any, ...]) -> Any:
        numba = _numba()
        settings = sorted(item for item in os.environ.items() if item[0] in ("NUMBA_ENABLE_AVX", "NUMBA_BOUNDSCHECK"))
        identity = repr((processor(), settings, numba.__version__, self._sources, list(map(str, signature))))
        renamed = types.FunctionType(self._function.__code__, self._function.__globals__)
        renamed.__qualname__ = f"{self._function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:20]}"
        try:
            dispatcher = numba.njit(cache=True, **self._options)(renamed)
        except RuntimeError:  # numba can write neither beside the source nor in the home directory
            return self.dispatcher
        if numba.__version__.startswith(_QUICK_START_NUMBA):
            _load_without_compiler(dispatcher)
        return dispatcher


def kernel(function: F) -> F:
    """Compile on first use and keep the machine code on disk. A kernel takes positional arguments only."""
    return cast(F, _Kernel(function))


def helper(function: F) -> F:
    """For a small function that both Python and kernels call."""
    return cast(F, _Compilable(function))


def inlined(function: F) -> F:
    """For a helper inside a hot loop. It cannot allocate, and so need not count references to its arrays."""
    return cast(F, _Compilable(function, forceinline=True, _nrt=False, no_cpython_wrapper=True))
