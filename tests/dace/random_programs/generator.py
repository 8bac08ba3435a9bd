"""Makes a small NumPy-style program from a seed.

It proposes statements freely, and keeps those that the reference finds well defined. The program's parameters are
implied: they are the inputs that it names.
"""

import ast
import random
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

from reference import is_well_defined

Shape = tuple[int | str, ...]
T = TypeVar("T")

VECTORS = {"integer": "kkknnjjccbbuuw", "real": "xxxyyh"}
MATRICES = {"integer": "g", "real": "a"}
WIDE_VECTORS = {"integer": "kn", "real": "xy"}
INTEGER_TYPES = ("int64", "int64", "int32", "int32", "int16", "int8", "uint8", "uint32", "uint64")
SHAPES: tuple[Shape, ...] = (("N",), ("N",), ("N",), ("N - 2",), (3,), (4,), (6,), (2, 3), (3, 2), (3, 4), (2, 2))
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BIT_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)


def indented(block: str) -> str:
    return textwrap.indent(block, "    ")


def is_symbolic(node: ast.AST) -> bool:
    names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
    return bool(names) and all(re.fullmatch(r"[KMN]|i\d+|abs|min|max", name) for name in names)


def defeats_sympy(node: ast.AST) -> bool:
    """DaCe's frontend hands expressions of sizes and loop indices to SymPy, and fails on these."""
    if isinstance(node, ast.Compare):
        return is_symbolic(node) and "//" in ast.unparse(node)
    return isinstance(node, ast.BinOp) and isinstance(node.op, BIT_OPERATORS) and is_symbolic(node)


class Generator:
    def __init__(self, seed: int, has_bare_return: bool) -> None:
        self.random = random.Random(seed)
        self.bare_return = "return" if has_bare_return else "return 0"
        self.returns = self.pick(None, None, None, None, "nothing", "integer", "real", "array")
        if self.returns == "nothing" and not has_bare_return:
            self.returns = "integer"
        self.scalars: dict[str, list[str]] = {"integer": [], "real": []}
        self.indices: list[str] = []
        self.helpers: list[str] = []
        self.names = 0

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def one_of(self, *makers: Callable[[], str]) -> str:
        return self.random.choice(makers)()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def kind(self) -> str:
        return self.pick("integer", "real")

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def literal(self, kind: str) -> str:
        return self.pick(
            *("1 2 2 3 3 4 5 (-2) (-3)" if kind == "integer" else "0.5 1.5 2.0 0.75 (-2.5) (-0.5)").split()
        )

    def index(self) -> str:
        if self.indices and self.chance(0.8):
            return self.pick(*self.indices)
        return str(self.random.randrange(-1, 8))

    def computed_index(self) -> str:
        value = self.scalar("integer", self.pick(0, 0, 1))
        forms = ("{} % N", "{} % 5", "{} // 2 + 4", "{} // -3 + 3", "{} % -3 + 2", "abs({})", "min(max({}, 0), N - 1)")
        if self.chance(0.03):  # DaCe takes most powers for floats, and then cannot compile the subscript.
            return f"{value} ** 2 % N"
        return self.pick(*forms, "({} + N - 1) % N", "int({} / 2) + 4").format(value)

    def element(self, kind: str) -> str:
        return f"{self.pick(*VECTORS[kind])}[{self.index()}]"

    def variable(self, kind: str) -> str:
        if self.scalars[kind] and self.chance(0.6):
            return self.pick(*self.scalars[kind])
        if kind == "integer" and self.indices and self.chance(0.4):
            return self.pick("{}", "({} - 3)", "({} - N)", "(2 - {})").format(self.pick(*self.indices))
        if self.chance(0.3):
            return self.pick("p", "p", "q", "v", "N", "(K - N)") if kind == "integer" else "r"
        return self.element(kind)

    def scalar(self, kind: str, depth: int) -> str:
        if depth == 0:
            return self.variable(kind)

        def operand(of: str = kind) -> str:
            return self.scalar(of, depth - 1)

        def other(of: str = kind) -> str:
            return self.literal(of) if self.chance(0.5) else self.variable(of)

        def either_order(form: str) -> str:
            pair = [operand(), other(self.kind() if kind == "real" else kind)]
            return form.format(*(pair if self.chance(0.6) else reversed(pair)))

        shared = (
            lambda: either_order(self.pick("({} + {})", "({} - {})", "({} * {})")),
            lambda: either_order(self.pick("({} // {})", "({} % {})")),
            lambda: either_order(self.pick("min({}, {})", "max({}, {})")),
            lambda: self.pick("(-{})", "abs({})", "({} ** 2)", "({} ** 3)").format(operand()),
        )
        if kind == "integer":
            return self.one_of(
                *shared,
                lambda: f"({operand()} {self.pick('//', '%')} {other()})",
                lambda: f"({operand()} {self.pick('&', '|', '^', '>>', '<<', '**')} {other()})",
                lambda: f"{self.pick('int', 'int', 'math.floor', 'math.ceil', 'round')}({operand('real')})",
                lambda: f"np.{self.pick(*INTEGER_TYPES)}({operand(self.kind())})",
            )
        return self.one_of(
            *shared,
            lambda: f"({operand('integer')} / {other('integer')})",
            lambda: f"({operand(self.kind())} {self.pick('/', '*', '**')} {other()})",
            lambda: f"np.{self.pick('floor', 'ceil', 'rint', 'trunc')}({operand()})",
            lambda: f"{self.pick('float', 'np.float64', 'np.float32')}({operand(self.kind())})",
        )

    def condition(self, depth: int = 1) -> str:
        kind = self.pick("integer", "integer", "real")
        bound = self.pick("0", self.literal(kind), self.literal("integer"), self.variable(kind))
        comparison = f"{self.scalar(kind, depth)} {self.pick(*COMPARISONS)} {bound}"
        if depth and self.chance(0.15):
            return f"{comparison} {self.pick('and', 'or', 'and not')} {self.condition(0)}"
        return f"mask[{self.index()}]" if self.chance(0.05) else comparison

    def span(self, length: int | str, extent: int) -> str:
        if length == "N":
            return ":"
        if isinstance(length, str):
            return self.pick("1:-1", "2:", ":-2", "1:N - 1", "2:N", ":N - 2")
        # DaCe parses few slices that run backwards, so most negative steps are in loops and in np.flip.
        step = -1 if self.chance(0.005) else 2 if self.chance(0.12) else 1
        reach = (length - 1) * abs(step) + 1
        if reach > extent:
            step, reach = 1, length
        low = self.random.randrange(extent - reach + 1)
        if step < 0:
            return f"{low + reach - 1}:{low - 1 if low else ''}:{step}"
        return f"{low}:{low + reach}" + (f":{step}" if step > 1 else "")

    def reshaped(self, kind: str, shape: Shape, names: dict[str, str]) -> str:
        """Of a contiguous part, so that it is a view in NumPy too."""
        size = int(shape[0]) * int(shape[-1] if len(shape) == 2 else 1)
        parts = []
        if size < 8 and len(shape) == 2:
            low = self.random.randrange(8 - size + 1)
            parts.append(f"{self.pick(*names[kind])}[{low}:{low + size}]")
        row = self.random.randrange(4)
        if size <= 6:
            parts.append(f"{MATRICES[kind]}[{row}, {6 - size}:6]")
        if size % 6 == 0:
            parts.append(f"{MATRICES[kind]}[{row}:{row + size // 6}{self.pick('', ', :')}]")
        if size == 6:
            parts.append(f"{MATRICES[kind]}[{self.pick(str(row), 'q')}]")
        return self.pick("np.reshape({}, {})", "{}.reshape({})").format(self.pick(*parts), shape)

    def view(self, kind: str, shape: Shape, names: dict[str, str] = VECTORS) -> str:
        matrix, length = MATRICES[kind], shape[0]
        if len(shape) == 2:
            if self.chance(0.5):
                return self.reshaped(kind, shape, names)
            return f"{matrix}[{self.span(length, 5)}, {self.span(shape[1], 6)}]"
        if isinstance(length, int) and self.chance(0.4):
            if length <= 5 and self.chance(0.5):
                return f"{matrix}[{self.span(length, 5)}, {self.random.randrange(6)}]"
            return f"{matrix}[{self.random.randrange(5)}, {self.span(length, 6)}]"
        return f"{self.pick(*names[kind])}[{self.span(length, 8)}]".removesuffix("[:]")

    def target(self, kind: str, shape: Shape) -> tuple[str, str]:
        """The lines that come first, and a slice to assign to."""
        view = self.view(kind, shape, WIDE_VECTORS if self.chance(0.7) else VECTORS)
        if "reshape" in view or self.chance(0.1):
            name = self.fresh("view")
            return f"{name} = {view}\n", f"{name}[:]"
        return "", view if view.endswith("]") else f"{view}[:]"

    def mask(self, shape: Shape) -> str:
        if shape == ("N",) and self.chance(0.25):
            return self.pick("mask", "np.logical_not(mask)", "(mask & (k < 0))")
        kind = self.kind()
        bound = self.view(self.kind(), shape) if self.chance(0.3) else self.literal(kind)
        return f"({self.view(kind, shape)} {self.pick(*COMPARISONS)} {bound})"

    def array(self, kind: str, shape: Shape, depth: int) -> str:
        if depth == 0:
            if len(shape) == 2 and self.chance(0.1):
                return f"{self.view(kind, shape[::-1])}.T"
            if shape == ("N",) and self.chance(0.1):
                return self.pick("{}[order]", "np.flip({})").format(self.pick(*VECTORS[kind]))
            return self.view(kind, shape)

        def operand(of: str = kind) -> str:
            return self.array(of, shape, depth - 1)

        def other(of: str = "") -> str:
            of = of or (self.kind() if kind == "real" else kind)
            return self.pick(self.literal(of), self.literal(of), self.variable(of), self.view(of, shape))

        shared = (
            lambda: f"({operand()} {self.pick('+', '-', '*')} {other()})",
            lambda: f"({operand()} {self.pick('//', '%')} {other()})",
            lambda: f"np.{self.pick('minimum', 'maximum', 'floor_divide', 'mod', 'fmod')}({operand()}, {other()})",
            lambda: self.pick("(-{})", "np.abs({})", "({} ** 2)", "({} ** 3)", "np.sign({})").format(operand()),
            lambda: f"np.where({self.mask(shape)}, {operand()}, {other()})",
        )
        if kind == "integer":
            return self.one_of(
                *shared,
                lambda: f"({operand()} {self.pick('&', '|', '^', '>>', '<<', '**')} {other()})",
                lambda: f"{operand(self.kind())}.astype(np.{self.pick(*INTEGER_TYPES)})",
            )
        return self.one_of(
            *shared,
            lambda: f"({operand(self.kind())} / {other()})",
            lambda: f"np.{self.pick('floor', 'ceil', 'rint', 'trunc')}({operand()})",
            lambda: f"{operand(self.kind())}.astype(np.{self.pick('float64', 'float32')})",
            lambda: self.pick(f"({operand()} * {self.mask(shape)})", f"np.power({operand()}, {other()})"),
        )

    def assignment(self) -> str:
        return self.pick("=", "=", "=", "=", "=", "=", "+=", "+=", "-=", "*=", "//=", "%=")

    def store(self, depth: int = 1) -> str:
        kind = self.kind()
        target = f"{self.pick(*WIDE_VECTORS[self.pick(kind, kind, kind, self.kind())])}[{self.index()}]"
        return f"{target} {self.assignment()} {self.scalar(kind, depth)}"

    def array_statement(self) -> str:
        kind, shape = self.kind(), self.pick(*SHAPES)
        before, target = self.target(self.pick(kind, kind, kind, self.kind()), shape)
        return f"{before}{target} {self.assignment()} {self.array(kind, shape, self.pick(0, 1, 1, 1, 2))}"

    def masked_store(self) -> str:
        kind = self.kind()
        value = self.pick(self.literal(kind), self.variable(kind))
        return f"{self.pick(*VECTORS[kind])}[{self.mask(('N',))}] {self.pick('=', '=', '+=', '*=')} {value}"

    def reduction(self) -> str:
        kind, function = self.kind(), self.pick("sum", "min", "max")
        if self.chance(0.5):
            values = self.array(kind, self.pick(*SHAPES), self.pick(0, 1))
            return f"{self.pick(*WIDE_VECTORS[kind])}[{self.index()}] = np.{function}({values})"
        shape, axis = self.pick((2, 3), (3, 2), (3, 4)), self.pick(0, 1)
        before, target = self.target(kind, (shape[1 - axis],))
        return f"{before}{target} = np.{function}({self.array(kind, shape, self.pick(0, 1))}, axis={axis})"

    def indirect(self) -> str:
        kind, index, before = self.kind(), self.computed_index(), ""
        # DaCe 1 cannot parse these calls inside a subscript.
        if self.chance(0.3) or re.search("abs|min|max", index):
            name = self.fresh("at")
            before, index = f"{name} = {index}\n", name
        near, far = self.random.sample(WIDE_VECTORS[kind], 2)
        return before + self.pick(
            f"{near}[{self.index()}] = {far}[{index}]",
            f"{near}[{index}] {self.pick('=', '+=')} {self.literal(kind)}",
            f"{near}[{index}] = {self.variable(kind)}",
            f"{near}[0:3] = {MATRICES[kind]}[{index}, 1:4]",
        )

    def simple(self) -> str:
        return self.one_of(self.store, self.store, self.indirect, lambda: self.store(0))

    def named_scalar(self) -> str:
        """DaCe turns such a scalar into a symbol where it can."""
        kind, name = self.pick("integer", "integer", "real"), self.fresh("s")
        definition = f"{name} = {self.scalar(kind, self.pick(1, 1, 2))}"
        self.scalars[kind].append(name)
        use = self.pick(
            f"{self.pick(*WIDE_VECTORS[self.pick(kind, 'real')])}[{self.index()}] = {name}",
            f"{self.pick(*WIDE_VECTORS[kind])}[:] += {name}",
            f"if {name} {self.pick(*COMPARISONS)} {self.literal(kind)}:\n    {self.store(0)}",
            f"x[{name} % N] = {name}" if kind == "integer" else f"y[{self.index()}] = {name} * 2",
        )
        return f"{definition}\n{use}"

    def branch(self) -> str:
        lines = f"if {self.condition(self.pick(1, 1, 2))}:\n{indented(self.one_of(self.simple, self.marker))}"
        if self.chance(0.15):
            lines += f"\nelif {self.condition(0)}:\n{indented(self.marker())}"
        return lines + (f"\nelse:\n{indented(self.marker())}" if self.chance(0.4) else "")

    def marker(self) -> str:
        return f"{self.pick(*'xykn')}[{self.index()}] = {self.random.randrange(20, 100)}"

    def exit(self, *keywords: str) -> str:
        statement = self.result() if self.returns and (not keywords or self.chance(0.7)) else self.pick(*keywords)
        return f"if {self.condition(self.pick(0, 1))}:\n{indented(statement)}"

    def result(self) -> str:
        """DaCe wants one type and shape from every return."""
        forms = {
            "nothing": "return",
            "integer": f"return {self.pick(str(self.random.randrange(-9, 9)), f'k[{self.index()}] + q')}",
            "real": f"return {self.pick(self.literal('real'), f'x[{self.index()}] * r')}",
            "array": f"return {self.pick(*'xy')} {self.pick('+', '*')} {self.literal('real')}",
        }
        return forms[str(self.returns)]

    def with_index(self, name: str, make: Callable[[], str]) -> str:
        self.indices.append(name)
        block = make()
        self.indices.pop()
        return indented(block)

    def loop(self) -> str:
        name = self.fresh("i")
        bounds = self.pick(
            *("N", "N", "1, N - 1", "N - 1, -1, -1", "N - 1, 0, -2", "6, 1, -3", "1, N, 3", "N // 3, N", "q, -1, -1"),
            *(self.computed_index(), f"{self.computed_index()}, N"),
        )

        def body() -> str:
            work = self.one_of(self.simple, self.simple, self.branch)
            return f"{self.exit('break', 'continue')}\n{work}" if self.chance(0.35) else work

        return f"for {name} in range({bounds}):\n{self.with_index(name, body)}"

    def parallel_loop(self) -> str:
        name, kind = self.fresh("i"), self.kind()
        target = self.pick(*WIDE_VECTORS[kind])

        def body() -> str:
            """Only the store names the target, so the iterations are independent."""
            while True:
                at = self.fresh("at")
                lines = self.pick(
                    f"{target}[{name}] = {self.scalar(kind, self.pick(1, 2))}",
                    f"{at} = {self.computed_index()}\n{target}[{name}] = {self.pick(*'hj')}[{at}]",
                )
                if lines.count(f"{target}[") == 1:
                    return lines

        bounds = self.pick("0:N", "0:N", "1:N - 1", "1:N:2", "N - 1:0:-1", "N - 1:0:-2")
        return f"for {name} in dace.map[{bounds}]:\n{self.with_index(name, body)}"

    def recurrence(self) -> str:
        state, name = self.fresh("s"), self.fresh("i")
        vector, cast = self.pick(("u", "uint32"), ("b", "uint8"), ("w", "uint64"), ("k", "int64"), ("j", "int32"))
        factor, term = (f"np.{cast}({self.pick(3, 5, 77, 101)})" for _ in range(2))
        step = self.pick("{0} * {1} + {2}", "{0} - {1}", "({0} * {1}) % {2}", "{0} // {1} - {2}", "{0} ^ ({0} * {1})")
        use = self.pick("x[{1}] = {0} / 4", "n[{1}] = {0} % 7", "n[{1}] = {0} >> 2", "if {0} > 100:\n    y[{1}] = 9")
        body = f"{state} = {step.format(state, factor, term)}\n{use.format(state, name)}"
        return f"{state} = {vector}[{self.index()}]\nfor {name} in range(N):\n{indented(body)}"

    def while_loop(self) -> str:
        state, count = self.fresh("s"), self.fresh("i")
        start, test, step = self.pick(
            (self.element("integer"), "{} < 6", "{} += 3"),
            (f"{self.pick(*'knj')}[{self.index()}]", "{} < -1", "{0} = {0} // 2"),
            (f"{self.pick(*'knj')}[{self.index()}]", "{} != 0", "{0} = int({0} / 2)"),
            (self.element("integer"), "{} % 5 != 1", "{} -= 1"),
            (self.element("real"), "abs({}) < 20", "{} *= -2"),
            (self.element("real"), "math.floor({}) < 2", "{} += 1.25"),
        )

        def body() -> str:
            work = self.pick(f"y[{count}] = {state}", self.store())
            leave = f"{self.exit('break')}\n" if self.chance(0.3) else ""
            return f"{work}\n{leave}{step.format(state)}\n{count} += 1"

        return f"{state} = {start}\n{count} = 0\nwhile {test.format(state)}:\n{self.with_index(count, body)}"

    def call(self) -> str:
        name, kind, shape = self.fresh("helper"), self.kind(), self.pick(*SHAPES)
        operator, number = self.pick("+", "*", "-", "//", "%"), self.literal(kind)
        first, leave = ", ".join("1" for _ in shape), self.bare_return
        part = self.view(kind, shape, WIDE_VECTORS)
        before, target = self.target(kind, shape)
        element = f"{self.pick(*WIDE_VECTORS[kind])}[{self.index()}]"
        call = f"{name}({part}, {self.pick(self.variable(kind), self.literal(kind))})"
        body, statement = self.pick(
            (f"part[:] = part {operator} value", call),
            (f"if part[{first}] < value:\n    {leave}\npart[{first}] = value {operator} {number}\n{leave}", call),
            (f"return part {operator} value", f"{before}{target} = {call}"),
            (f"if part[{first}] > value:\n    return 1\nif value < 0:\n    return -2\nreturn 3", f"{element} = {call}"),
            (f"return part[{first}] {operator} value", f"{element} += {call}"),
        )
        self.helpers.append(f"@dace.program\ndef {name}(part, value):\n{indented(body)}\n")
        return statement

    def statement(self) -> str:
        weights: dict[Callable[[], str], int] = {
            self.array_statement: 7,
            lambda: self.store(2): 2,
            self.named_scalar: 4,
            self.indirect: 2,
            self.branch: 2,
            self.loop: 3,
            self.parallel_loop: 1,
            self.while_loop: 1,
            self.recurrence: 1,
            self.masked_store: 1,
            self.reduction: 1,
            self.call: 2,
        }
        return self.random.choices(list(weights), list(weights.values()))[0]()

    def source(self, statements: list[str]) -> str:
        return "".join(self.helpers) + "def program():\n" + indented("\n".join(statements))

    def extend(self, statements: list[str], make: Callable[[], str]) -> None:
        while True:
            scalars, helpers = {kind: names[:] for kind, names in self.scalars.items()}, self.helpers[:]
            statement = make()
            # After a return that is taken, a statement is also tried without it, so that dead code is valid too.
            live = [each for each in statements if "return" not in each]
            is_valid = all(is_well_defined(self.source([*before, statement])) for before in (statements, live))
            if is_valid and not any(map(defeats_sympy, ast.walk(ast.parse(statement)))):
                statements.append(statement)
                return
            self.scalars, self.helpers = scalars, helpers

    def program(self) -> str:
        makers: list[Callable[[], str]] = [self.statement] * (self.pick(1, 2) if self.returns else self.pick(2, 2, 3))
        if self.returns:
            makers += [self.exit] * self.pick(0, 1, 1, 2)
            self.random.shuffle(makers)
        if self.returns not in (None, "nothing"):
            makers.append(self.result)
        statements: list[str] = []
        for make in makers:
            self.extend(statements, make)
        return ast.unparse(ast.parse(self.source(statements)))


def generate(seed: int, has_bare_return: bool) -> str:
    """DaCe 1 cannot parse a `return` without a value."""
    return Generator(seed, has_bare_return).program()
