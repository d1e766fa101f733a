"""Small line charts side by side, as SVG."""

from typing import Iterator, Mapping, Sequence

from bench.report import number

PANEL, HEIGHT = 280, 220
LEFT, RIGHT, TOP, BOTTOM = 25, 255, 50, 175


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="middle"{extra}>{words}</text>'


def panel(title: str, xs: Sequence[int], ys: Sequence[float]) -> Iterator[str]:
    places = [(LEFT + (RIGHT - LEFT) * x / max(xs), BOTTOM - (BOTTOM - TOP) * y / max(ys))
              for x, y in zip(xs, ys)]
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
    yield text(PANEL / 2, 22, title, ' font-weight="bold"')
    yield f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="#999"/>'
    yield f'<polyline points="{points}" fill="none" stroke="#1f6feb" stroke-width="2"/>'
    for (x, y), machines, value in zip(places[1:], xs[1:], ys[1:]):
        yield f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="#1f6feb"/>'
        yield text(x - 4, y - 9, number(value))
        yield text(x, BOTTOM + 15, f"{machines:,}")
    yield text(PANEL / 2, BOTTOM + 34, "machines", ' fill="#666"')


def panels(xs: Sequence[int], series: Mapping[str, Sequence[float]]) -> str:
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{PANEL * len(series)}" '
             f'height="{HEIGHT}" font-family="sans-serif" font-size="11">',
             '<rect width="100%" height="100%" fill="white"/>']
    for position, (title, ys) in enumerate(series.items()):
        lines += [f'<g transform="translate({PANEL * position})">', *panel(title, xs, ys), "</g>"]
    return "\n".join([*lines, "</svg>", ""])
