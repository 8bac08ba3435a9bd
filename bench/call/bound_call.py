"""Times a bound call from Python, on a program with the interface of a weather model's and next to no work."""

import itertools
import timeit
from collections.abc import Callable

import numpy as np

import sdfuse

ARRAYS = 25


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1000, repeat=5)) * 1e3


def main() -> None:
    lines = ["program wide; in gain: f64"]
    sizes: dict[str, int] = {}
    for n in range(ARRAYS):
        lines.append(f"symbol i{n}, m{n}, k{n}, n{n}, s{n}, t{n}")
        lines.append(f"inout a{n}: f64[m{n} - i{n}, n{n} - k{n}] strides(s{n}, t{n}); a{n}[0, 0] *= gain")
        sizes |= {f"i{n}": 0, f"k{n}": 0}
    run = sdfuse.compile(sdfuse.parse("\n".join(lines)))
    first, second = ({f"a{n}": np.ones((4, 4)) for n in range(ARRAYS)} for _ in range(2))
    bound = run.bind(gain=1.0, **first, **sizes)
    turns = itertools.cycle([first | {"gain": 2.0}, second | {"gain": 0.5}])
    print(f"{ARRAYS} arrays and {len(run.program.symbols)} symbols")
    print(f"not bound:          {microseconds(lambda: run(gain=1.0, **first, **sizes)):7.1f} us")
    print(f"bound:              {microseconds(bound):7.1f} us")
    print(f"bound, all changed: {microseconds(lambda: bound(**next(turns))):7.1f} us")


if __name__ == "__main__":
    main()
