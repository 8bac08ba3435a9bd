"""Runs a program's source in NumPy, and tells whether its result is well defined."""

import ast
import math
import operator
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from common import SIZES
from mixed_inputs import INPUTS

Values = dict[str, Any]

OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "LShift": operator.lshift,
    "RShift": operator.rshift,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
    "USub": operator.neg,
    "Invert": operator.invert,
    "Not": operator.not_,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
}
UFUNC_OPERATORS = {"floor_divide": "FloorDiv", "mod": "Mod", "remainder": "Mod", "power": "Pow", "divide": "Div"}
COMPARISONS = ("Lt", "LtE", "Gt", "GtE", "Eq", "NotEq")
MOST_STEPS = 1000


class IllDefined(Exception):
    pass


def require(condition: Any, what: str) -> None:
    if not np.all(condition):
        raise IllDefined(what)


def kind_of(value: Any) -> str:
    return str(np.asarray(value).dtype.kind)


def unbounded(value: Any) -> Any:
    return np.asarray(value).astype(object)


class Referee:
    """Does each operation of a run, and raises if the result rests on overflow, a wild cast or rounding noise."""

    def __init__(self) -> None:
        self.steps = 0
        self.has_rounded = False

    def result(self, value: Any) -> Any:
        self.steps += 1
        require(self.steps < MOST_STEPS, "too many steps")
        if kind_of(value) == "f":
            is_single = np.asarray(value).dtype == np.float32
            require(np.asarray(value).dtype != np.float16, "half precision")
            require(np.abs(value) < (100 if is_single else 1e10), "a float so large that cancellation would show")
            self.has_rounded |= bool(np.any(np.asarray(value, float) * 1024 % 1))
        require(kind_of(value) != "c", "a complex number")
        return value

    def is_decided(self, distance: Any) -> None:
        """A jump of the result may be hit exactly only as long as nothing has been rounded."""
        require((np.abs(distance) > 1e-3) | (not self.has_rounded), "rounding decides")

    def is_rounded(self, value: Any, jump: float = 0) -> None:
        if kind_of(value) == "f":
            self.is_decided((np.asarray(value, float) - jump + 0.5) % 1 - 0.5)

    def fits(self, value: Any, dtype: Any) -> None:
        if np.dtype(dtype).kind in "iu":
            self.is_rounded(value)
            limits = np.iinfo(dtype)
            require((unbounded(value) >= limits.min) & (unbounded(value) <= limits.max), "a cast out of range")
        else:
            self.result(np.asarray(value).astype(dtype))

    def operate(self, name: str, *operands: Any) -> Any:
        is_real = any(kind_of(operand) == "f" for operand in operands)
        if name in ("Div", "FloorDiv", "Mod"):
            require(np.abs(np.asarray(operands[1], float)) > 1e-2, "a division by zero")
        if name in ("LShift", "RShift"):
            require((operands[1] >= 0) & (operands[1] < 8), "a long shift")
        if name == "Pow":
            require(np.abs(operands[1]) < 8, "a high power")
        if is_real and name in ("FloorDiv", "Mod"):
            self.is_rounded(np.divide(*operands))
        if is_real and name in COMPARISONS:
            self.is_decided(np.subtract(*operands))
        value = OPERATORS[name](*operands)
        if kind_of(value) == "f" and name in ("FloorDiv", "Mod"):  # NumPy takes u64 with a signed type to f64.
            require(np.abs(np.asarray(operands[0], float)) < 2**53, "rounding decides")
        if kind_of(value) in "iu" and not self.may_wrap(value, operands):
            require(unbounded(value) == OPERATORS[name](*map(unbounded, operands)), "an overflow")
        return self.result(value)

    @staticmethod
    def may_wrap(value: Any, operands: tuple[Any, ...]) -> bool:
        """With operands of several types, the width at which it wraps depends on NumPy's version."""
        return kind_of(value) == "u" and all(getattr(operand, "dtype", None) == value.dtype for operand in operands)

    def update(self, name: str, target: Any, operand: Any) -> Any:
        value = self.operate(name, target, operand)
        if isinstance(target, np.ndarray):
            self.fits(value, target.dtype)
            target[...] = value
            return target
        return value

    def call(self, function: Any, *operands: Any, **options: Any) -> Any:
        name = function.__name__
        if name in UFUNC_OPERATORS:
            self.operate(UFUNC_OPERATORS[name], *operands)
        elif name == "astype":
            self.fits(function.__self__, operands[0])
        elif isinstance(function, type) and issubclass(function, np.number):
            self.fits(operands[0], function)
        elif name in ("int", "floor", "ceil", "trunc"):
            self.is_rounded(operands[0])
        elif name in ("round", "rint"):
            self.is_rounded(operands[0], jump=0.5)
        elif name in ("sqrt", "sign"):
            self.is_decided(operands[0])
        elif name == "sum":  # DaCe adds in the type of the elements.
            self.fits(function(*operands, **options), operands[0].dtype)
        value = function(*operands, **options)
        return self.result(value) if isinstance(value, np.ndarray | np.number | int | float) else value

    def elements(self, array: Any, is_literal: bool) -> Any:
        return CheckedElements(self, array, is_literal) if isinstance(array, np.ndarray) else array


class CheckedElements:
    """DaCe neither clips slices nor counts a computed index from the end."""

    def __init__(self, referee: Referee, array: Any, is_literal: bool) -> None:
        self.referee, self.array, self.is_literal = referee, array, is_literal

    def check(self, subscript: Any) -> None:
        indices = subscript if isinstance(subscript, tuple) else (subscript,)
        for index, extent in zip(indices, self.array.shape, strict=False):
            if isinstance(index, slice):
                require(len(range(extent)[index]) > 0, "an empty slice")
            for bound in (index.start, index.stop) if isinstance(index, slice) else (index,):
                if bound is not None:
                    require(((bound >= 0) | self.is_literal) & (bound <= extent), "an index out of range")

    def __getitem__(self, subscript: Any) -> Any:
        self.check(subscript)
        return self.array[subscript]

    def __setitem__(self, subscript: Any, value: Any) -> None:
        self.check(subscript)
        self.referee.fits(value, self.array.dtype)
        self.array[subscript] = value


def ask(method: str, *arguments: ast.expr | str | bool) -> ast.Call:
    function = ast.Attribute(ast.Name("referee", ast.Load()), method, ast.Load())
    return ast.Call(function, [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments], [])


class Refereed(ast.NodeTransformer):
    """Routes every operation through the referee."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return ask("operate", type(node.op).__name__, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return ask("operate", type(node.op).__name__, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        return ask("operate", type(node.ops[0]).__name__, self.visit(node.left), self.visit(node.comparators[0]))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        call = ask("call", self.visit(node.func), *map(self.visit, node.args))
        call.keywords = node.keywords
        return call

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        is_literal = not any(isinstance(part, ast.Name) for part in ast.walk(node.slice))
        return ast.Subscript(ask("elements", self.visit(node.value), is_literal), self.visit(node.slice), node.ctx)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        old = self.visit(ast.parse(ast.unparse(node.target), mode="eval").body)
        return ast.Assign([self.visit(node.target)], ask("update", type(node.op).__name__, old, self.visit(node.value)))

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = ask("result", node.test)
        return node


class Ranges:
    """Stands in for `dace.map`."""

    def __getitem__(self, bounds: slice) -> range:
        return range(bounds.start, bounds.stop, bounds.step or 1)


def parameters(source: str) -> list[str]:
    """Those of the last function, which is the program. They are the inputs that it names."""
    names = {node.id for node in ast.walk(ast.parse(source).body[-1]) if isinstance(node, ast.Name)}
    return [name for name in INPUTS if name in names]


def execute(tree: ast.Module, names: list[str]) -> Values:
    arguments = {name: INPUTS[name].copy() for name in names}
    stand_in = types.SimpleNamespace(map=Ranges(), program=lambda function: function)
    scope: Values = SIZES | arguments | {"np": np, "math": math, "dace": stand_in, "referee": Referee()}
    exec(compile(ast.fix_missing_locations(tree), "<program>", "exec"), scope)
    with warnings.catch_warnings(action="ignore"):
        returned = scope["program"]()
    results = {name: value for name, value in arguments.items() if value.ndim}
    return results if returned is None else results | {"__return": np.array(returned, ndmin=1)}


def numpy_results(source: str) -> Values:
    return execute(ast.parse(source), parameters(source))


def is_well_defined(source: str) -> bool:
    try:
        execute(Refereed().visit(ast.parse(source)), parameters(source))
        numpy_results(source)
    except (IllDefined, ArithmeticError, AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError):
        return False
    return True
