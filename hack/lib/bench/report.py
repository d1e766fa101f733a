"""Figures, beside their targets, as rows of a Markdown table."""

from statistics import median
from typing import List, Optional, Sequence, Union

Samples = Union[float, Sequence[float]]
missed: List[str] = []


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def heading() -> None:
    print("| Measure | Median (least to most) | Target |\n|---|---|---|")


def row(name: str, samples: Samples, unit: str = "", at_most: Optional[float] = None) -> float:
    """Prints a row, and returns the median."""
    values = list(samples) if isinstance(samples, Sequence) else [samples]
    middle = median(values)
    shown = f"{number(middle)} {unit}".strip()
    if min(values) != max(values):
        shown += f" ({number(min(values))} to {number(max(values))})"
    target = "" if at_most is None else f"{number(at_most)} {unit}".strip()
    if at_most is not None and middle > at_most:
        target += ", **missed**"
        missed.append(name)
    print(f"| {name} | {shown} | {target} |")
    return middle
