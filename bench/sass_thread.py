"""Follows one thread of a launch through its kernel's machine code. Integers are computed; data are not known."""

import contextlib
import struct
from collections import Counter
from dataclasses import dataclass, field

from sass_code import MEANINGS, WORD, Instruction, Registers, register_after

FIRST_PARAMETER = 0x210  # In constant bank 0 of sm_90, which starts with the extents of the block and the grid.
GLOBAL_ACCESSES = ("LDG", "STG", "ATOMG", "RED", "REDG")
# The math library's slow paths are a few moves around a call.
LONGEST_SLOW_PATH = 16

Extents = tuple[int, ...]


@dataclass(frozen=True)
class Launch:
    grid: Extents
    block: Extents
    parameters: bytes


@dataclass
class Trace:
    instructions: int = 0
    has_ended: bool = False
    guesses: int = 0  # Branches that data decide.
    visits: Counter[tuple[int, ...]] = field(default_factory=Counter)  # Of accesses and divisions, by call path.
    repeated_divisions: int = 0
    # By the instruction and its visit: the address, or None where data decide it, and the bytes.
    accesses: dict[tuple[int, int], tuple[int | None, int]] = field(default_factory=dict)


def position(prefix: str, number: int, extents: Extents) -> dict[str, int]:
    x, y, _ = extents
    return {f"{prefix}.X": number % x, f"{prefix}.Y": number // x % y, f"{prefix}.Z": number // (x * y)}


def is_likely_taken(code: list[Instruction], place: int) -> bool:
    """Where data decide, a branch skips a slow path of the math library, but no other work, and repeats no loop."""
    target = code[place].target
    if target is None or not place < target <= place + LONGEST_SLOW_PATH:
        return False
    skipped = {instruction.name for instruction in code[place + 1 : target]}
    return "CALL" in skipped and "DSETP" not in skipped


class Thread:
    def __init__(self, code: list[Instruction], launch: Launch, block: int, thread: int) -> None:
        constants = struct.pack("<6I", *launch.block, *launch.grid).ljust(FIRST_PARAMETER, b"\0") + launch.parameters
        special = position("SR_TID", thread, launch.block) | position("SR_CTAID", block, launch.grid)
        self.code, self.trace = code, Trace()
        self.registers = Registers(constants, special | {"SR_LANEID": thread % 32, "SR_CgaCtaId": 0})
        self.callers: list[int] = []
        self.spilled: dict[int, int | None] = {}
        self.packed_predicates: dict[str, dict[str, int | None]] = {}

    def run(self, most_instructions: int) -> Trace:
        place: int | None = 0
        while place is not None and self.trace.instructions < most_instructions:
            self.trace.instructions += 1
            place = self._step(place)
        self.trace.has_ended = place is None
        return self.trace

    def _truth(self, predicate: str) -> int | None:
        return self.registers[predicate] if predicate.lstrip("!") in self.registers else None

    def _step(self, place: int) -> int | None:
        instruction = self.code[place]
        runs = self._truth(instruction.guard) if instruction.guard else 1
        if runs == 0:
            return place + 1
        if instruction.name in ("BRA", "EXIT", "CALL", "RET"):
            return self._jump(place, runs)
        if instruction.name in GLOBAL_ACCESSES or instruction.starts_division:
            self._note(place)
        values: list[int | None] = []
        with contextlib.suppress(KeyError):
            values = self._values(instruction) if runs else []
        for number, result in enumerate(instruction.results):
            self._set(result, values[number] if number < len(values) else None)
        return place + 1

    def _set(self, register: str, value: int | None) -> None:
        if register[-1] in "ZT" or register == "PR":
            return
        if value is None:
            self.registers.pop(register, None)
        else:
            self.registers[register] = value & WORD

    def _values(self, instruction: Instruction) -> list[int | None]:
        registers, sources = self.registers, instruction.sources
        if meaning := MEANINGS.get(instruction.name):
            return list(meaning(instruction, registers))
        words = range(max(1, instruction.access_bytes // 4))
        if instruction.name == "LDL":
            return [self.spilled.get(registers.address(sources[0]) + 4 * word) for word in words]
        if instruction.name == "STL":
            start = registers.address(sources[0])
            self.spilled |= {start + 4 * word: registers.get(register_after(sources[1], word)) for word in words}
        elif instruction.name == "P2R":
            self.packed_predicates[instruction.results[0]] = {f"P{n}": registers.get(f"P{n}") for n in range(7)}
        elif instruction.name == "R2P":
            word, packed = registers.get(sources[0]), self.packed_predicates.get(sources[0], {})
            for n in range(7):
                if registers[sources[1]] >> n & 1:
                    self._set(f"P{n}", packed.get(f"P{n}") if word is None else word >> n & 1)
        return []

    def _jump(self, place: int, runs: int | None) -> int | None:
        instruction = self.code[place]
        if instruction.name == "BRA" and instruction.operands:
            # Such a branch is for a warp whose threads have parted, or has a second condition.
            second = 0 if instruction.has("DIV") else self._truth(instruction.operands[0])
            runs = runs if second == 1 else second
        if runs is None:
            self.trace.guesses += 1
            runs = instruction.name == "RET" or (instruction.name == "BRA" and is_likely_taken(self.code, place))
        if not runs:
            return place + 1
        if instruction.name == "CALL" and instruction.target is not None:
            self.callers.append(place + 1)
        return self.callers.pop() if instruction.name == "RET" else instruction.target

    def _note(self, place: int) -> None:
        instruction, path = self.code[place], (*self.callers, place)
        self.trace.visits[path] += 1
        if instruction.starts_division:
            self.trace.repeated_divisions += self.trace.visits[path] > 1
            return
        address = None
        with contextlib.suppress(KeyError):
            address = self.registers.address(next(source for source in instruction.sources if "[" in source))
        self.trace.accesses[place, self.trace.visits[path]] = address, instruction.access_bytes
