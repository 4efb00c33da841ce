"""Arrays saved by numpy, read with no pickle and within a size limit."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np
from numpy.lib import format as npy

from nbviz.core.arrays import Floats
from nbviz.core.problems import LogError

MAX_VALUES = 2**25
"""256 MiB of float64."""

# What numpy and zipfile raise on damaged bytes. An encrypted member is a RuntimeError.
DAMAGE_ERRORS = (
    *(ValueError, EOFError, RuntimeError, SyntaxError, TypeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def read_array(file: IO[bytes], what: str) -> Floats:
    """The header is checked before any memory is spent. ``what`` names the array in errors."""
    try:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise LogError(
                f"{what} holds pickled objects, such as rows of unequal length. Unpickling can run "
                "code, so nbviz never does it. Save it as a plain array of numbers."
            )
        if dtype.kind not in "biuf":
            raise LogError(f"{what} holds {dtype}, not numbers.")
        if math.prod(max(size, 1) for size in shape) > MAX_VALUES:
            raise LogError(
                f"{what} is too large: its shape is {shape}; the limit is {MAX_VALUES:,} values."
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False).astype(np.float64, copy=False)
    except LogError:
        raise
    except DAMAGE_ERRORS as error:
        raise LogError(f"{what} is cut short, or is not a numpy array ({error}).") from None
