"""Fuses the loops of dataflow graphs and generates CUDA or OpenMP code.

run = sdfuse.compile(sdfuse.load("model.sdfgz"))
run(a=a, b=b)
"""

from sdfuse import algorithms
from sdfuse._bound import Bound
from sdfuse._compiled import Compiled, compile
from sdfuse._native import Error
from sdfuse._native import version as _version
from sdfuse._options import Options, Proposal
from sdfuse._program import Parameter, Program, Report, load, load_fortran, parse
from sdfuse._scope import Scope, fuse

__version__ = _version()
__all__ = [
    "Bound",
    "Compiled",
    "Error",
    "Options",
    "Parameter",
    "Program",
    "Proposal",
    "Report",
    "Scope",
    "algorithms",
    "compile",
    "fuse",
    "load",
    "load_fortran",
    "parse",
]
