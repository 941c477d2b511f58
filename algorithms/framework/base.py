"""What every algorithm shares: validation, safe outputs, and a record of how they were made."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from ...compute.progress import Progress, no_progress, part
from ...messages import PhytomassError
from ...version import __version__
from .parameters import INPUTS, Parameter, paths_in
from .protection import with_sources
from .staging import StagedOutput

Results = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """What an algorithm is handed as it runs."""

    progress: Progress
    provenance: dict[str, str]
    protect: Callable[[Iterable[Path]], None]  # names files that no output may replace
    outputs: Mapping[str, StagedOutput]

    def part(self, start: float, stop: float) -> Progress:
        return part(self.progress, start, stop)


@dataclass(frozen=True)
class Algorithm:
    """The docstring of a subclass is its help, and its fields are its parameters."""

    title: ClassVar[str]
    group: ClassVar[str]
    figures: ClassVar[dict[str, str]] = {}  # numbers that run() returns, and their labels

    def run(self, run: Run) -> Results:
        """Write to the paths in the output fields, which are moved into place afterwards.

        If `output` is None, as only Python allows, return the thing itself as the result "output".
        """
        raise NotImplementedError

    def completed(self) -> Algorithm:
        """With the defaults that depend on other values."""
        return self

    @classmethod
    def id(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def help(cls) -> str:
        paragraphs = inspect.cleandoc(cls.__doc__ or "").split("\n\n")
        return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    @classmethod
    def parameters(cls, *, for_python: bool = False) -> list[Parameter]:
        declared = [replace(field.metadata["parameter"], name=field.name) for field in fields(cls)]
        declared.sort(key=lambda p: (p.is_output, p.advanced, p.is_output and not p.required))
        return [replace(p, required=False) if for_python and p.is_output else p for p in declared]

    @classmethod
    def parse(cls, name: str, value: Any) -> Any:
        return next(p for p in cls.parameters() if p.name == name).parse(value)

    @classmethod
    def execute(
        cls,
        values: Mapping[str, Any],
        progress: Progress | None = None,
        protected: Iterable[str] = (),
        *,
        for_python: bool = False,
    ) -> Results:
        """`protected` are further files that no output may replace."""
        parameters = cls.parameters(for_python=for_python)
        if unknown := values.keys() - {parameter.name for parameter in parameters}:
            raise PhytomassError(f"{cls.id()} has no parameter {', '.join(sorted(unknown))}.")
        job = cls(**{p.name: p.parse(values.get(p.name)) for p in parameters}).completed()
        given = [(p, getattr(job, p.name)) for p in parameters if getattr(job, p.name) is not None]
        inputs = paths_in(value for p, value in given if p.kind in INPUTS)
        try:
            with ExitStack() as stack:
                outputs = {
                    p.name: StagedOutput(p, path, cls.id()) for p, path in given if p.is_output
                }
                if len({output.target for output in outputs.values()}) < len(outputs):
                    raise PhytomassError("Two outputs have the same path. Give each its own.")

                def protect(paths: Iterable[Path]) -> None:
                    for path in paths:
                        for file in with_sources(Path(str(path).partition("|layername=")[0])):
                            for output in outputs.values():
                                output.protect(file)

                protect([*inputs, *map(Path, protected)])
                staged: dict[str, Any] = {
                    name: stack.enter_context(o) for name, o in outputs.items()
                }
                run = Run(progress or no_progress, _provenance(cls.id(), given), protect, outputs)
                results = replace(job, **staged).run(run)
                moves = {name: output.plan() for name, output in outputs.items()}
                with ExitStack() as undo:
                    written = {name: o.commit(moves[name], undo) for name, o in outputs.items()}
                    undo.pop_all()
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            raise PhytomassError(
                f"{error.strerror or error}{where}. Nothing was written."
            ) from error
        except MemoryError as error:
            raise PhytomassError(f"Out of memory. {error}") from error
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # torch's, which is not imported here
                raise
            raise PhytomassError("The GPU is out of memory. Set DEVICE to cpu.") from error
        run.progress(1.0)
        return {**{name: path for name, path in written.items() if path}, **results}


def _provenance(algorithm: str, given: list[tuple[Parameter, Any]]) -> dict[str, str]:
    # Results get shared, so they name files but not the folders, or servers, that held them.
    values = {p.key: value for p, value in given if not p.is_output and p.name != "scheduler"}
    return {
        "phytomass_version": __version__,
        "phytomass_algorithm": algorithm,
        "phytomass_parameters": json.dumps(values, default=lambda source: source.name),
    }
