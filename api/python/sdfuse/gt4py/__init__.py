"""sdfuse as a back end of GT4Py.

program.with_backend(sdfuse.gt4py.backend())    # gt4py.next
gtscript.stencil(backend="sdfuse:cpu")          # gt4py.cartesian, once this module is imported
"""

from sdfuse.gt4py._versions import require_tested_versions

require_tested_versions()

from sdfuse.gt4py import _cartesian  # noqa: E402, F401
from sdfuse.gt4py._next import backend  # noqa: E402

__all__ = ["backend"]
