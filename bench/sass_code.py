"""The instructions of sm_90 as nvdisasm lists them, and what those on integers compute."""

import math
import operator
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

WORD = (1 << 32) - 1
PREDICATE = re.compile(r"!?U?P[0-6T]$")
NO_RESULT = re.compile(r"ST|RED|BRA|BRX|BSSY|BSYNC|BREAK|EXIT|CALL|RET|BAR|NOP|WARPSYNC|YIELD|MEMBAR|ENDCOLL")


@dataclass(frozen=True)
class Instruction:
    guard: str
    name: str  # Without the U of the uniform unit.
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    target: int | None

    def has(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @cached_property
    def _result_count(self) -> int:
        if NO_RESULT.match(self.name) or not self.operands:
            return 0
        if self.name.endswith("SETP") or self.name in ("PLOP3", "SHFL", "ATOMG", "ATOM"):
            return 2
        if self.name == "LOP3":
            return 2 if PREDICATE.match(self.operands[0]) else 1
        carries = self.operands[1:3] if self.name in ("IADD3", "IMAD", "LEA") else ()
        return 1 + sum(bool(PREDICATE.match(operand)) for operand in carries)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return self.operands[self._result_count :]

    @cached_property
    def results(self) -> list[str]:
        """Each register of a wide result, and then the predicates."""
        results = list(self.operands[: self._result_count])
        converts_to = self.modifiers[:1] if self.name in ("I2F", "F2I", "F2F", "FRND") else ()
        is_pair = self.name in ("DADD", "DMUL", "DFMA") or (self.name == "CS2R" and not self.has("32"))
        is_pair |= self.has("WIDE") or self.has("64") or converts_to == ("F64",)
        is_pair |= self.name == "F2I" and (self.has("U64") or self.has("S64"))
        if results and not PREDICATE.match(results[0]):
            results[1:1] = [register_after(results[0], n) for n in range(1, 4 if self.has("128") else 1 + is_pair)]
        return results

    @cached_property
    def access_bytes(self) -> int:
        widths = {"128": 16, "64": 8, "F64": 8, "U16": 2, "S16": 2, "U8": 1, "S8": 1}
        return next((widths[modifier] for modifier in self.modifiers if modifier in widths), 4)

    @cached_property
    def starts_division(self) -> bool:
        """The GPU has no instruction for that of integers. Each starts from the divisor as a float, rounded up."""
        return self.name == "I2F" and self.has("RP")


def register_after(register: str, distance: int) -> str:
    kind = register.rstrip("0123456789")
    return register if kind == register else f"{kind}{int(register[len(kind) :]) + distance}"


def parse(listing: str) -> dict[str, list[Instruction]]:
    """By kernel. Its subroutines follow it."""
    kernels = {}
    for section in re.split(r"^\s*\.section\s+\.text\.", listing, flags=re.MULTILINE)[1:]:
        labels: dict[str, int] = {}
        lines: list[tuple[str, ...]] = []
        for line in section.splitlines():
            if found := re.match(r"\s*/\*[0-9a-f]+\*/\s+(?:@(\S+)\s+)?([\w.]+)([^;]*);", line):
                lines.append(found.groups(""))
            elif line.endswith(":"):
                labels[line[:-1]] = len(lines)
        code = []
        for guard, operation, rest in lines:
            text, _, label = rest.replace(".reuse", "").partition("`(")
            name, *modifiers = operation.removeprefix("U").split(".")
            operands = tuple(filter(None, (operand.strip() for operand in text.split(","))))
            code.append(Instruction(guard, name, tuple(modifiers), operands, labels.get(label.strip(") "))))
        kernels[section.partition(",")[0]] = code
    return kernels


class Registers(dict[str, int]):
    """One thread's. Reading one that holds data or a float raises KeyError."""

    def __init__(self, constants: bytes, special: dict[str, int]) -> None:
        super().__init__(special, RZ=0, URZ=0, SRZ=0, PT=1, UPT=1)
        self.constants = constants

    def __missing__(self, operand: str) -> int:
        """A negated word may be 2^32, which the carry of a subtraction needs."""
        if operand.lstrip("-").startswith("0x"):
            return self.setdefault(operand, int(operand, 16) & WORD)
        if operand[0] in "-~!":
            inner = self[operand[1:]]
            return 1 - inner if operand[0] == "!" else (inner ^ WORD) + (operand[0] == "-")
        if operand.startswith("c[0x0]"):
            return self.constant(operand, 4)
        raise KeyError(operand)

    def pair(self, operand: str) -> int:
        if "0x" in operand:
            return self.constant(operand, 8) if operand[0] == "c" else int(operand, 16) % (1 << 64)
        if operand[0] in "-~":
            return (1 << 64) - self.pair(operand[1:]) - (operand[0] == "~")
        return self[operand] | self[register_after(operand, 1)] << 32

    def address(self, operand: str) -> int:
        total = 0
        for term in operand[operand.rindex("[") + 1 : -1].split("+"):
            register, _, suffix = term.partition(".")
            if "0x" in term:
                total += int(term, 16)
            else:
                total += self.pair(register) if suffix == "64" else self[register] * int(suffix.partition("X")[2] or 1)
        return total

    def constant(self, operand: str, size: int) -> int:
        if not operand.startswith("c[0x0]"):
            raise KeyError(operand)
        start = self.address(operand)
        return int.from_bytes(self.constants[start : start + size], "little")


def signed(word: int, bits: int = 32) -> int:
    return (word + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def number(i: Instruction, word: int) -> int:
    return word & WORD if i.has("U32") else signed(word)


def carry_in(i: Instruction, r: Registers) -> int:
    return sum(r[source] for source in i.sources if PREDICATE.match(source)) if i.has("X") else 0


def add(i: Instruction, r: Registers) -> Sequence[int]:
    total = sum(r[source] for source in i.sources[:3]) + carry_in(i, r)
    return total, total >> 32 > 0, total >> 32 > 1


def multiply_add(i: Instruction, r: Registers) -> Sequence[int]:
    a, b, c = i.sources[:3]
    product = number(i, r[a]) * number(i, r[b])
    if not i.has("WIDE") and not i.has("HI"):
        return [product + r[c] + carry_in(i, r)]
    total = product % (1 << 64) + r.pair(c) + carry_in(i, r)
    return [total, total >> 32, total >> 64][i.has("HI") :]


def shift_add(i: Instruction, r: Registers) -> Sequence[int]:
    low, addend, *rest = i.sources
    shifted = signed(r[low.lstrip("-~")])
    if i.has("HI") and not i.has("SX32"):
        shifted = shifted & WORD | r[rest.pop(0).lstrip("~")] << 32
    shifted = (shifted << r[rest[0]] >> 32 * i.has("HI")) & WORD
    total = (shifted ^ WORD if low[0] in "-~" else shifted) + (low[0] == "-") + r[addend] + carry_in(i, r)
    return total, total >> 32


def funnel_shift(i: Instruction, r: Registers) -> Sequence[int]:
    low, count, high = (r[source] for source in i.sources)
    most = 64 if i.has("U64") or i.has("S64") else 32
    count = count % most if i.has("W") else min(count, most)
    both = signed(low | high << 32, 64) if i.has("S32") or i.has("S64") else low | high << 32
    return [(both << count if i.has("L") else both >> count) >> 32 * i.has("HI")]


def by_table(a: int, b: int, c: int, table: int) -> int:
    rows = [row for row in range(8) if table >> row & 1]
    return sum((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows) & WORD


def logic(i: Instruction, r: Registers) -> Sequence[int]:
    word = by_table(*(r[source] for source in i.sources[:4]))
    return [word != 0, word][len(i.results) == 1 :]


def predicate_logic(i: Instruction, r: Registers) -> Sequence[int]:
    """Known if no value of the unknown inputs changes it."""
    choices = [[r[source]] if source.lstrip("!") in r else [0, 1] for source in i.sources[:3]]
    rows = [4 * a + 2 * b + c for a in choices[0] for b in choices[1] for c in choices[2]]
    outcomes = [{r[table] >> row & 1 for row in rows} for table in i.sources[3:5]]
    return [] if any(len(outcome) > 1 for outcome in outcomes) else [min(outcome) for outcome in outcomes]


def compare(i: Instruction, r: Registers) -> Sequence[int]:
    other = i.sources[2]
    if not i.has("XOR") and other.lstrip("!") in r and r[other] == i.has("OR"):
        return r[other], r[other]
    a, b = number(i, r[i.sources[0]]), number(i, r[i.sources[1]])
    holds = r[i.sources[3]] if i.has("EX") and a == b else int(getattr(operator, i.modifiers[0].lower())(a, b))
    join = operator.or_ if i.has("OR") else operator.xor if i.has("XOR") else operator.and_
    return join(holds, r[other]), join(1 - holds, r[other])


def extreme(i: Instruction, r: Registers) -> Sequence[int]:
    words = [r[source] for source in i.sources[:-1]]
    if i.name == "VIADDMNMX":
        words = [words[0] + words[1], words[2]]
    best = (min if r[i.sources[-1]] else max)(number(i, word) for word in words)
    return [max(best, 0) if i.has("RELU") else best]


def permute(i: Instruction, r: Registers) -> Sequence[int]:
    low, selectors, high = (r[source] for source in i.sources)
    available = struct.pack("<2I", low, high)
    chosen = [(available[selectors >> 4 * n & 7], selectors >> 4 * n & 8) for n in range(4)]
    return [int.from_bytes(bytes(255 * (byte >> 7) if sign else byte for byte, sign in chosen), "little")]


def load_constant(i: Instruction, r: Registers) -> Sequence[int]:
    value = r.constant(i.sources[0], i.access_bytes)
    return [signed(value, 8 * i.access_bytes) if i.has("S8") or i.has("S16") else value, value >> 32]


def packed_halves(i: Instruction, r: Registers) -> Sequence[int]:
    """The compiler's other way to load a constant."""
    if i.sources[:2] != ("-RZ", "RZ") or "N" in "".join(i.sources[2:]):
        return []
    return [int.from_bytes(struct.pack("<2e", float(i.sources[3]), float(i.sources[2])), "little")]


def as_float(word: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", word))[0])


def as_word(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def to_float(i: Instruction, r: Registers) -> Sequence[int]:
    if not i.starts_division:
        return []
    divisor = r.pair(i.sources[0]) if i.has("U64") else number(i, r[i.sources[0]])
    return [as_word(divisor) + (as_float(as_word(divisor)) < divisor)]


def reciprocal(i: Instruction, r: Registers) -> Sequence[int]:
    return [as_word(1 / (as_float(r[i.sources[0]] & WORD) or 1))] if i.modifiers == ("RCP",) else []


def to_integer(i: Instruction, r: Registers) -> Sequence[int]:
    value = math.nan if i.has("F64") else as_float(r[i.sources[0]] & WORD)
    return [int(value), int(value) >> 32] if math.isfinite(value) else []


def copy(i: Instruction, r: Registers) -> Sequence[int]:
    return [r[i.sources[0]]] * len(i.results)


# Each gives the values of `results`, or too few where they are not known. Bits beyond a word are dropped later.
MEANINGS: dict[str, Callable[[Instruction, Registers], Sequence[int]]] = {
    **dict.fromkeys(("MOV", "S2R", "S2UR", "R2UR", "CS2R"), copy),
    **dict.fromkeys(("IMNMX", "VIMNMX", "VIMNMX3", "VIADDMNMX"), extreme),
    "IADD3": add,
    "VIADD": add,
    "IMAD": multiply_add,
    "LEA": shift_add,
    "SHF": funnel_shift,
    "LOP3": logic,
    "PLOP3": predicate_logic,
    "ISETP": compare,
    "SEL": lambda i, r: [r[i.sources[0 if r[i.sources[2]] else 1]]],
    "IABS": lambda i, r: [abs(signed(r[i.sources[0]]))],
    "PRMT": permute,
    "LDC": load_constant,
    "HFMA2": packed_halves,
    "I2F": to_float,
    "MUFU": reciprocal,
    "F2I": to_integer,
}
