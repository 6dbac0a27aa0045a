"""PEFT and TRL import bitsandbytes whenever it is installed, so every run would pay for what its import does.

It loads torch's compiler, which takes a second. And on some CPUs it fetches a kernel that no run uses from Hugging
Face, or warns that it cannot. Hiding the whole package would break models that were saved quantised.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_FETCHER = "kernels"


def lighten_bitsandbytes() -> None:
    """Call it before anything imports the package. It imports nothing itself."""
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "bitsandbytes" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        import torch

        compile_now, fetcher = torch.compile, sys.modules.get(_FETCHER)
        torch.compile = partial(_compile_when_called, compile_now)
        sys.modules[_FETCHER] = None  # type: ignore[assignment]
        try:
            super().exec_module(module)
        finally:
            torch.compile = compile_now
            del sys.modules[_FETCHER]
            if fetcher:
                sys.modules[_FETCHER] = fetcher


def _compile_when_called(compile_now: Any, function: Callable[..., Any] | None = None, **options: Any) -> Any:
    if function is None:
        return compile_now(**options)
    compiled = cache(partial(compile_now, function, **options))
    return wraps(function)(lambda *arguments, **keywords: compiled()(*arguments, **keywords))
