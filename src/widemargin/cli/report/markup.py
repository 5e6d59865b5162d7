"""HTML and SVG for the report. Text is escaped unless it is already `Markup`."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _PAD = 340, 270, 58, 42, 12  # legible on a phone


class Markup(str):
    """Text that this module has made safe."""


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """An element. A child may be a list, and `class_` or `text_anchor` name awkward attributes."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{_joined(children)}</{name}>")


def _joined(children: Iterable[Any]) -> str:
    return "".join(
        _joined(child)
        if isinstance(child, list | tuple)
        else (child if isinstance(child, Markup) else html.escape(str(child)))
        for child in children
    )


def shaded_cell(text: str, share: float, **attributes: Any) -> Markup:
    """A table cell whose blue deepens as `share` goes from 0 to 1."""
    ink = "#fff" if share > 0.6 else "inherit"
    return tag(
        "td", text, style=f"background:rgba(28,92,171,{share:.2f});color:{ink}", **attributes
    )


def section(title: str, explanation: str, content: Any) -> Markup:
    return tag("section", tag("h2", title), tag("p", explanation) if explanation else "", content)


def grid(corner: Any, across: list[Any], down: list[Any], cells: list[list[Markup]]) -> Markup:
    header = tag("tr", [tag("th", title) for title in (corner, *across)])
    rows = [tag("tr", tag("th", title), row) for title, row in zip(down, cells, strict=True)]
    return tag("div", tag("table", header, rows, class_="grid"), class_="scrolls")


def bars(rows: Iterable[tuple[str, float, str]]) -> Markup:
    """For each name, a bar of a length from 0 to 1, and a text."""
    lines = [
        tag(
            "tr", tag("th", name), tag("td", tag("i", style=f"width:{length:.1%}")), tag("td", text)
        )
        for name, length, text in rows
    ]
    return tag("table", lines, class_="bars")


def figure(title: str, chart: "Chart", caption: str) -> Markup:
    return tag("figure", tag("h3", title), chart.svg(), tag("figcaption", caption))


class Chart:
    """A pair of axes that covers the given values."""

    def __init__(self, xs: Any, ys: Any, x_title: str, y_title: str) -> None:
        self._spans = [_span(xs), _span(ys)]
        self._title = f"{y_title} against {x_title}"
        middle = (_LEFT + _WIDTH - _PAD) // 2, (_HEIGHT - _BOTTOM + _PAD) // 2
        self._parts = [
            tag("text", x_title, x=middle[0], y=_HEIGHT - 6),
            tag("text", y_title, transform=f"translate(12 {middle[1]}) rotate(-90)"),
        ]
        for x in _ticks(*self._spans[0]):
            self._parts.append(tag("text", f"{x:g}", x=self._x(x), y=_HEIGHT - _BOTTOM + 17))
        for y in _ticks(*self._spans[1]):
            self.level(y, "grid")
            self._parts.append(tag("text", f"{y:g}", x=_LEFT - 6, y=self._y(y) + 4, class_="end"))

    def _x(self, x: float) -> float:
        return round(float(np.interp(x, self._spans[0], (_LEFT, _WIDTH - _PAD))), 1)

    def _y(self, y: float) -> float:
        return round(float(np.interp(y, self._spans[1], (_HEIGHT - _BOTTOM, _PAD))), 1)

    def level(self, y: float, style: str) -> None:
        ends = {"x1": _LEFT, "x2": _WIDTH - _PAD, "y1": self._y(y), "y2": self._y(y)}
        self._parts.append(tag("line", class_=style, **ends))

    def mark(self, x: float) -> None:
        ends = {"x1": self._x(x), "x2": self._x(x), "y1": _PAD, "y2": _HEIGHT - _BOTTOM}
        self._parts.append(tag("line", class_="mark", **ends))

    def dot(self, x: float, y: float, style: str = "") -> None:
        place = {"cx": self._x(x), "cy": self._y(y)}
        self._parts.append(tag("circle", r=4 if style else 2, class_=style, **place))

    def line(self, xs: Any, ys: Any, style: str) -> None:
        points = " ".join(f"{self._x(x)},{self._y(y)}" for x, y in zip(xs, ys, strict=True))
        self._parts.append(tag("polyline", points=points, class_=style))

    def bar(self, start: float, end: float, count: int, style: str) -> None:
        width, height = self._x(end) - self._x(start), self._y(0) - self._y(count)
        size = {"width": f"{max(width - 1, 0.5):.1f}", "height": f"{height:.1f}"}
        hint = tag("title", f"{count:,} rows from {start:.3g} to {end:.3g}")
        self._parts.append(
            tag("rect", hint, x=self._x(start), y=self._y(count), class_=style, **size)
        )

    def svg(self) -> Markup:
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        return tag("svg", self._parts, viewBox=box, role="img", aria_label=self._title)


def _span(values: Any) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    room = 0.02 * (high - low) or max(abs(high), 1.0) / 2
    return low - room, high + room


def _ticks(low: float, high: float) -> np.ndarray:
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 6))
    step = steps[np.argmax(steps >= (high - low) / 6)]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
