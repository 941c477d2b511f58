"""A nameless file in the temporary folder, so that a kill leaves nothing."""

import tempfile
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..messages import PhytomassError


class Scratch:
    """Append everything, then read."""

    def __init__(self) -> None:
        self._file: Any = None

    def append(self, values: NDArray[Any]) -> int:
        """Returns their place."""
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives with this)
                weakref.finalize(self, self._file.close)
            place, left = self._file.tell(), np.ascontiguousarray(values).view(np.uint8).ravel()
            while len(left):
                left = left[self._file.write(left.data) :]
        except OSError as error:
            raise PhytomassError(
                f"Cannot write to the temporary folder {tempfile.tempdir or ''}: {error.strerror}. "
                "Make room there, or set the variable TMPDIR to a folder on a larger disk."
            ) from error
        return int(place)

    def read_into(self, target: NDArray[Any], place: int) -> None:
        self._file.seek(place)
        self._file.readinto(target.view(np.uint8).data)
