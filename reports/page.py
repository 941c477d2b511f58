"""Reports: one HTML file with its pictures inside. Every string that enters is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from ..compute.array_types import Array
from ..version import __version__

LEAF, WOOD, ACCENT, MUTED = "#3a9d4a", "#8c4a1f", "#1f6fb2", "#9aa0a6"
_STYLE = """
body { font: 15px/1.5 sans-serif; color: #202124; background: white; }
body { max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: .25em .8em; border-bottom: 1px solid #dadce0; text-align: right }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
footer { color: #5f6368; margin-top: 3em }
"""


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


@dataclass(frozen=True)
class Sketch:
    """Small lines for a table's cell, by colour. Their points (n, 2) run from 0 to 1."""

    lines: dict[str, Array]


class Report:
    def __init__(self, title: str) -> None:
        self._title, self._parts = escape(title), list[str]()

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
        lines += ["".join(f"<td>{_cell(cell)}</td>" for cell in row) for row in rows]
        self._parts.append(
            "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"
        )

    def picture(self, figure: Figure, description: str) -> None:
        png = io.BytesIO()
        for text in figure.findobj(Text):  # a $ in a user's name or unit is just a $
            text.set_parse_math(False)
        figure.savefig(png, format="png", dpi=100)
        encoded = base64.b64encode(png.getvalue()).decode()
        self._parts.append(
            f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'
        )

    def save(self, path: Path, model: str | None = None) -> None:
        footer = f"Phytomass {__version__}" + (f" · model {model[:16]}" if model else "")
        head = '<!doctype html><html lang="en"><meta charset="utf-8">'
        head += f"<title>{self._title}</title><style>{_STYLE}</style>"
        page = [head, f"<h1>{self._title}</h1>", *self._parts, f"<footer>{footer}</footer></html>"]
        path.write_text("\n".join(page), encoding="utf-8")


def _cell(content: Any) -> str:
    if not isinstance(content, Sketch):
        return escape(_format(content))
    lines = "".join(
        f'<polyline fill="none" stroke="{colour}" stroke-width="1.5" points="'
        + " ".join(f"{2 + 176 * x:.0f},{46 - 44 * y:.1f}" for x, y in points.tolist())
        + '"/>'
        for colour, points in content.lines.items()
    )
    return f'<svg width="180" height="48">{lines}</svg>'


def _format(cell: Any) -> str:
    if cell is None or cell != cell:
        return "–"
    if isinstance(cell, float):
        return f"{cell:,.1f}" if abs(cell) >= 10 else f"{cell:.3g}"
    return str(cell)
