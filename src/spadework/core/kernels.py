"""Keeping Numba's cache true."""

import zlib
from pathlib import Path


def sources_hash(file: str) -> int:
    """Of the modules beside `file`. Numba watches only a cached function's own file and its closure."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(file).parent.glob("*.py"))))
