"""The `phytomass` command, generated from the declarations."""

from __future__ import annotations

import argparse
import json
import logging
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

from ...messages import PhytomassError
from ...version import __version__
from .base import Algorithm
from .parameters import LISTS, Kind, Parameter

Algorithms = Mapping[str, type[Algorithm]]
FAILED, MISUSED, CANCELLED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"Error: {message}. See `{self.prog} --help`.\n")


def build_parser(algorithms: Algorithms) -> argparse.ArgumentParser:
    parser = _Parser(prog="phytomass", description="Plant mass from LiDAR.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"phytomass {__version__}")
    commands = parser.add_subparsers(dest="algorithm", required=True, metavar="ALGORITHM")
    for name, algorithm in algorithms.items():
        command = commands.add_parser(
            name, help=algorithm.title, description=algorithm.help(), allow_abbrev=False
        )
        advanced = command.add_argument_group("advanced")
        for parameter in algorithm.parameters():
            flag = "--" + parameter.name.replace("_", "-")
            (advanced if parameter.advanced else command).add_argument(flag, **_argument(parameter))
        advanced.add_argument("--json", action="store_true", help="Print the results as JSON.")
    return parser


def _argument(parameter: Parameter) -> dict[str, Any]:
    details: dict[str, Any] = {
        "help": parameter.describe().replace("%", "%%"),
        "required": parameter.required,
    }
    if parameter.kind is Kind.FLAG:
        details["action"] = argparse.BooleanOptionalAction
    elif parameter.kind in LISTS:
        details.update(action="extend", nargs="+")
    return details


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())


def run_in_terminal(algorithms: Algorithms, arguments: list[str]) -> int:
    values = vars(build_parser(algorithms).parse_args(arguments))
    algorithm, as_json = algorithms[values.pop("algorithm")], values.pop("json")
    terminal = _Terminal(algorithm.id())
    logging.getLogger("phytomass").addHandler(terminal)
    try:
        results = algorithm.execute(values, terminal.show)
    except PhytomassError as error:
        terminal.write(f"Error: {one_line(error)}")
        return FAILED
    except KeyboardInterrupt:
        terminal.write("Cancelled. Nothing was written.")
        return CANCELLED
    terminal.write("")
    lines = (
        f"{name}: {f'{value:.5g}' if isinstance(value, float) else value}"
        for name, value in results.items()
    )
    print(json.dumps(results, default=str) if as_json else "\n".join(lines))
    return 0


class _Terminal(logging.Handler):
    """Messages and a progress bar on standard error. A log file or a pipe gets no bar."""

    WIDTH = 30

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._bar = name, ""

    def show(self, share: float) -> None:
        bar = f"{self._name} [{'#' * int(share * self.WIDTH):-<{self.WIDTH}}] {share:4.0%}"
        if bar != self._bar and sys.stderr.isatty():
            self._bar = bar
            print(f"\r{bar}", end="", file=sys.stderr, flush=True)

    def write(self, message: str) -> None:
        wipe = f"\r{' ' * len(self._bar)}\r" if self._bar else ""
        print(wipe + message, end="\n" if message else "", file=sys.stderr, flush=True)
        self._bar = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.write(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
