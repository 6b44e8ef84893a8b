"""Search kernel: bitboard move generation, evaluation and search, compiled with Cython.

Each module is plain Python, and its .pxd file declares the C types. The compiled and interpreted builds must search the
same nodes: mask any value that can overflow 64 bits, shift `ONE` rather than 1, and never divide a negative number.
Bounds checks are off, so callers may pass only positions and moves that `rules` has validated.
"""

import os

from loa_tui.engine.kernel.limits import HAS_AVX2

# The modules in avx2/ shadow their baseline builds on a CPU that can run them.
if HAS_AVX2:
    __path__.insert(0, os.path.join(__path__[0], "avx2"))
