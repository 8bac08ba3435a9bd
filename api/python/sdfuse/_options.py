"""The keyword options that optimizing takes."""

import numbers
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from sdfuse import _native

Target = Literal["cpu", "cuda", "cuda-emu", "interp"]
FpMode = Literal["exact", "precise", "fast"]


@dataclass(frozen=True)
class Proposal:
    """A fusion that the optimizer has proved legal and expects to pay."""

    rule: str
    message: str
    nodes: list[int]
    bytes: float


class Options(TypedDict, total=False):
    """As in C++. `veto` returns true to forbid a fusion. `flags` and `blas` are words, or text to split into them."""

    arch: str
    cpu: str
    caches: str
    flags: Iterable[str]
    blas: Iterable[str]
    optimize: bool
    fp: FpMode
    defines: Mapping[str, float]
    sizes: Mapping[str, int]
    assumptions: Iterable[str]
    independent: Iterable[str]
    disabled_rules: Iterable[str]
    block_shape: Sequence[int]
    max_registers: int
    choices: str
    check_resources: bool
    allow_foreign_source: bool
    veto: Callable[[Proposal], bool]


def _words(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _command_text(given: Iterable[str]) -> str:
    return given if isinstance(given, str) else shlex.join(given)


def _number(value: float) -> str:
    return str(int(value)) if isinstance(value, numbers.Integral) else repr(float(value))


def native_options(target: str, options: Options) -> _native.Options:
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}")
    settings = [
        ("target", target),
        ("optimize", str(int(options.get("optimize", True)))),
        ("check-resources", str(int(options.get("check_resources", False)))),
        ("allow-foreign-source", str(int(options.get("allow_foreign_source", False)))),
        *(("define", f"{name}={_number(value)}") for name, value in options.get("defines", {}).items()),
        *(("size", f"{name}={value}") for name, value in options.get("sizes", {}).items()),
        *(("assume", condition) for condition in _words(options.get("assumptions", ()))),
        *(("independent", loop) for loop in _words(options.get("independent", ()))),
        *(("disable", rule) for rule in _words(options.get("disabled_rules", ()))),
    ]
    if "arch" in options:
        settings.append(("arch", options["arch"]))
    if "max_registers" in options:
        settings.append(("max-registers", str(options["max_registers"])))
    if "cpu" in options:
        settings.append(("cpu", options["cpu"]))
    if "caches" in options:
        settings.append(("caches", options["caches"]))
    if "flags" in options:
        settings.append(("flags", _command_text(options["flags"])))
    if "blas" in options:
        settings.append(("blas", _command_text(options["blas"])))
    if "choices" in options:
        settings.append(("choices", options["choices"]))
    if "fp" in options:
        settings.append(("fp", options["fp"]))
    if "block_shape" in options:
        settings.append(("block", ",".join(map(str, options["block_shape"]))))
    result = _native.Options()
    for key, value in settings:
        result.set(key, value)
    if veto := options.get("veto"):
        result.set_veto(lambda rule, message, nodes, saved: bool(veto(Proposal(rule, message, nodes, saved))))
    return result
