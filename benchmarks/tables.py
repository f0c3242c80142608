"""Markdown tables, printed row by row so that a long run shows its progress."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from benchmarks.timing import Timing


def heading(title: str, columns: Sequence[str], note: str = "") -> None:
    print(f"\n### {title}\n" + (f"\n{note}\n" if note else ""))
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(value: float) -> str:
    """Three significant digits, with no exponent for large values."""
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def seconds(timing: Timing | float) -> str:
    if not isinstance(timing, Timing):
        return f"{figure(1000 * timing)} ms" if timing < 0.9995 else f"{figure(timing)} s"
    return timing.error or ("> " if timing.stopped else "") + seconds(timing.seconds)


def megabytes(size: float) -> str:
    return f"{figure(round(size / 1e6, 1))} MB"


def gap(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0e}".replace("e-0", "e-").replace("e+0", "e")


def speedup(peer: Timing, ours: Timing) -> str:
    if not ours.finished or peer.error:
        return ""
    return f"{'> ' if peer.stopped else ''}{figure(peer.seconds / ours.seconds)}x"


def summary(speedups: Mapping[str, float], label: str = "Speed-up") -> None:
    """The geometric mean, the worst set, and the sets lost. A failure of ours counts as a speed-up of 0."""
    if not speedups:
        return
    worst = min(speedups, key=speedups.__getitem__)
    mean = geometric_mean(speedups.values()) if speedups[worst] else 0.0
    lost = ", ".join(name for name, value in speedups.items() if value < 1) or "none"
    print(f"\n{label}: geometric mean {figure(mean)}x; worst {figure(speedups[worst])}x ({worst}); slower on: {lost}.")
