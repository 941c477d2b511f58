"""The command line. Run as a script, from a folder of any name, it is also QGIS's child process."""

import sys
from importlib import import_module, util
from pathlib import Path
from typing import Any


def import_this_folder() -> None:
    """As `phytomass`, always: numba's cache stores the names of modules."""
    root = Path(__file__).absolute().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != root.resolve()]
    spec: Any = util.spec_from_file_location("phytomass", root / "__init__.py")
    sys.modules["phytomass"] = package = util.module_from_spec(spec)
    spec.loader.exec_module(package)


def main() -> None:
    import_module("phytomass.algorithms.process").main()


if __name__ == "__main__":
    import_this_folder()
    main()
