"""What Numba code shares."""

import zlib
from pathlib import Path
from typing import Any

import numba.extending

# Their stubs lack some options, and count an intrinsic's typing context among its arguments.
jit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic


def sources_hash(file: str) -> int:
    """Of the modules beside `file`. Numba watches only a cached function's own file and its closure."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(file).parent.glob("*.py"))))
