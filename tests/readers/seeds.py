"""Write a reader's first inputs, and a dictionary of its words, for scripts/fuzz-readers."""

import argparse
import gzip
import hashlib
import itertools
import json
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LARGEST_SEED = 40_000  # Larger ones run too few times a second.
# What DaCe saves for its own use. It is most of a file's bytes.
UNREAD_KEYS = {"guid", "hash", "transformation_hist", "orig_sdfg", "instrument", "is_collapsed", "location"}


def files(*patterns: str) -> Iterator[bytes]:
    for pattern in patterns:
        for path in sorted(ROOT.glob(pattern)):
            yield gzip.decompress(path.read_bytes()) if path.suffix == ".sdfgz" else path.read_bytes()


def text_seeds() -> Iterator[bytes]:
    yield from files("tests/**/*.sfg", "examples/**/*.sfg")
    for source in files("tests/hazards/*.cpp", "tests/text/*.cpp", "tests/validate/*.cpp"):
        for program in re.findall(rb'R"\((.*?)\)"', source, re.DOTALL):
            yield program if program.lstrip().startswith(b"program") else b"program p\n" + program
    small = "program `é`\nout a: f64\na = 1\n"
    yield from (gzip.compress(small.encode(), mtime=0), small.encode("utf-16"), small.encode("utf-32"))


def json_seeds() -> Iterator[bytes]:
    for file in files("tests/io/fixtures/*.json"):
        yield file
        program = json.loads(file)
        for node in program["body"]["nodes"]:
            yield json.dumps(program | {"body": program["body"] | {"nodes": [node]}}).encode()


def dace_seeds() -> Iterator[bytes]:
    for file in files("tests/dace/**/*.sdfgz", "tests/dace/**/*.sdfg", "bench/graphs/*.sdfgz"):
        graph = json.loads(file, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in UNREAD_KEYS})
        yield json.dumps(graph, separators=(",", ":")).encode()


def fortran_seeds() -> Iterator[bytes]:
    """Each case with the helpers that it names, and each refusal. The dump leads back to the source by labels."""
    arguments, cases, refusals = (
        file.decode()
        for file in files(*(f"tests/fortran/sources/{name}*" for name in ("arg", "constructs", "refusals")))
    )
    helpers = re.findall(
        r"\n  [^\n]*?(?:function|subroutine) (\w+)(.*?\n  end \w+)", cases.partition("module cases")[0], re.S
    )
    head = cases[cases.index("module helpers") : cases.index("  interface twice")].replace("weights(", "level_weights(")
    sources = re.findall(r"^subroutine .*?^end\n", refusals, re.S | re.M)
    for body in re.findall(r"CASE\(\w+\)\n    include \S+\n(.*?\n  end subroutine\n)", cases, re.S):
        called = "".join(f"subroutine {name}{rest}\n" for name, rest in helpers if f"call {name}(" in body)
        entry = f"subroutine e(n, m, x, flag, a, b, c, r, ia, s, j)\n{arguments}{body}"
        sources.append(f"{head}contains\n{called}{entry}end module\n")
    unlabelled = re.compile(r"\s*($|[!\d]|end|else|case|contains)")
    for source in sources:
        lines = enumerate(source.splitlines(keepends=True), 100)
        text = "".join(line if unlabelled.match(line) else f"{label} {line}" for label, line in lines).encode()
        with tempfile.TemporaryDirectory() as folder:
            command = ["gfortran", "-w", "-ffree-form", "-fsyntax-only", "-fdump-fortran-original", "-xf95", "-"]
            dump = subprocess.run(command, input=text, cwd=folder, capture_output=True, check=False).stdout
        yield text + b"\0" + dump


def npy_seeds() -> Iterator[bytes]:
    shapes = {(): 1, (3,): 3, (2, 0): 0, (2, 3, 2): 12}
    types = ("|b1", ">i2", "<f8", ">c8", "<c16")
    for version, descr, fortran, shape in itertools.product((1, 2, 3), types, (False, True), shapes):
        header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode()
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(shapes[shape] * int(descr[2:])))


def cubin_seeds() -> Iterator[bytes]:
    return files("tests/launch/fixtures/*.cubin")


# For each reader: its seeds, and the sources whose short string literals are its words.
READERS = {
    "text": (text_seeds, ["io/text/*", "graph/op.cpp", "graph/type.cpp"]),
    "json": (json_seeds, ["io/json/*", "io/text/lexer.cpp", "graph/op.cpp", "graph/type.cpp"]),
    "dace": (dace_seeds, ["io/dace/*/*.cpp", "io/text/lexer.cpp", "graph/op.cpp"]),
    "fortran": (fortran_seeds, ["io/fortran/*"]),
    "npy": (npy_seeds, ["io/npy/*"]),
    "cubin": (cubin_seeds, ["codegen/cuda/launch/*"]),
}
NUMBERS = [b"2147483647", b"4294967296", b"9223372036854775807", b"-9223372036854775808", b"1e308", b"5e-324"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("dictionary", type=Path)
    options = parser.parse_args()

    seeds, sources = READERS[options.reader]
    for seed in seeds():
        if len(seed) <= LARGEST_SEED:
            (options.corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words = {word for source in files(*sources) for word in re.findall(rb'"([!#-\[\]-~]{1,24})"', source)}
    options.dictionary.write_bytes(b"".join(b'"%s"\n' % word for word in sorted(words) + NUMBERS))


if __name__ == "__main__":
    main()
