"""The engine's end of the pipe from QGIS.

It reads one JSON line, {"algorithm", "values", "protected"}, and writes lines that each hold one of
"progress", "info", "warning", "error" and "results". When its input closes, because the user
cancelled or QGIS died, it cleans up and stops.
"""

from __future__ import annotations

import _thread
import json
import logging
import os
import signal
import threading
import time
from typing import IO, Any

from ...messages import PhytomassError
from ..framework.command_line import CANCELLED, FAILED, Algorithms, one_line
from . import GRACE


class _Pipe(logging.Handler):
    def __init__(self, stream: IO[str]) -> None:
        super().__init__()
        self._stream, self._percent = stream, -1

    def send(self, **message: Any) -> None:
        self._stream.write(json.dumps(message, default=str) + "\n")

    def progress(self, share: float) -> None:
        if int(100 * share) != self._percent:
            self._percent = int(100 * share)
            self.send(progress=self._percent)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(
            **{"warning" if record.levelno >= logging.WARNING else "info": record.getMessage()}
        )


def _stop_when_closed(requests: IO[bytes]) -> None:
    requests.read()
    _thread.interrupt_main(signal.SIGTERM)  # SIGINT is ignored if QGIS runs in the background
    time.sleep(GRACE)
    os._exit(CANCELLED)


def _load_libraries() -> None:
    import numpy as np

    from ...lidar.cells import cell_keys

    cell_keys(np.zeros((0, 3)), 1.0)  # numba loads most of itself at its first call


def serve(algorithms: Algorithms, preload: bool) -> int:
    """With `preload`, what every job on a cloud needs is loaded before the request is read."""
    # Private copies: libraries print, and on Windows loading one hangs while stdin is being read.
    requests, pipe = os.fdopen(os.dup(0), "rb"), _Pipe(os.fdopen(os.dup(1), "w", buffering=1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.getLogger("phytomass").addHandler(pipe)
    try:
        if preload:
            _load_libraries()
        if not (line := requests.readline()):  # QGIS refused the parameters, and has gone
            return CANCELLED
        request = json.loads(line)
        threading.Thread(target=_stop_when_closed, args=(requests,), daemon=True).start()
        pipe.send(
            results=algorithms[request["algorithm"]].execute(
                request["values"], pipe.progress, request["protected"]
            )
        )
    except PhytomassError as error:
        pipe.send(error=one_line(error))
        return FAILED
    except ModuleNotFoundError as error:
        pipe.send(
            error=f"The engine lacks {error.name}. Run Phytomass's “Set up” (phytomass:setup)."
        )
        return FAILED
    except KeyboardInterrupt:
        return CANCELLED
    return 0
