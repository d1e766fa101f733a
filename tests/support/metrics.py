"""Reading Prometheus' text format."""

import re

_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def total(text: str, metric: str, /, **labels: str) -> float:
    """The sum of the metric's samples that have these labels: 0 if there is none."""
    return sum(float(value) for name, pairs, value in _SAMPLE.findall(text)
               if name == metric and labels.items() <= dict(_LABEL.findall(pairs)).items())
