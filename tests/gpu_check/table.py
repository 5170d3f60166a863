"""The results, as one Markdown table with the problems above it."""

import re

from job import GPU_PEERS
from manifest import Subject
from report import FUSED, TUNED
from stages import Results

CHECKS = ("build", "parity", "tune", "sanitizer", "benchmark")
PEERS = [setting.peer for setting in GPU_PEERS.values()]
WANTED_SPEEDUP = 2
MOST_PROBLEMS = 20


def problems(results: Results) -> list[str]:
    """Those with one cause are told together."""
    named = {f"{subject.name} {column}": each for (subject, column), each in results.cells.items()}
    causes: dict[str, list[str]] = {}
    for place, outcome in {"PTX wrappers": results.wrappers, **named}.items():
        if outcome and outcome.problem:
            cause = re.sub(r" \(\S+\.log\)$", "", outcome.problem)
            causes.setdefault(cause, []).append(f"{place}: {outcome.problem}")
    return [
        first + (f"; {len(rest)} more alike" if rest else "") for first, *rest in causes.values()
    ]


def speedup(results: Results, subject: Subject) -> float | None:
    """With the default tiles, and only if every peer ran."""
    race = results.cells.get((subject, "benchmark"))
    if not race or race.problem:
        return None
    times = results.step_ms
    return min(times[subject, p] for p in PEERS if (subject, p) in times) / times[subject, FUSED]


def row(results: Results, subject: Subject) -> list[str]:
    outcomes = [results.cells.get((subject, column)) for column in CHECKS]
    times = [results.step_ms.get((subject, name)) for name in (FUSED, TUNED, *PEERS)]
    ratio = speedup(results, subject)
    return [
        subject.name,
        *(outcome.cell if outcome else "" for outcome in outcomes),
        *(f"{ms:.4g}" if ms else "" for ms in times),
        f"{ratio:.2f}x" if ratio else "",
    ]


def render(results: Results, subjects: list[Subject], machine: str, simulated: bool) -> str:
    header = ["SIMULATED" if simulated else "", *CHECKS, FUSED, TUNED, *PEERS, "speedup"]
    rows = [header, ["---"] * len(header)]
    if results.wrappers:
        rows.append(["PTX wrappers", "", results.wrappers.cell] + [""] * (len(header) - 3))
    rows += [row(results, subject) for subject in subjects]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    found = problems(results)
    lines = [f"- {problem}" for problem in found[:MOST_PROBLEMS]]
    lines += [f"- and {len(found) - MOST_PROBLEMS} more"] if len(found) > MOST_PROBLEMS else []
    lines += ["", machine, "Times are milliseconds a step.", ""]
    lines += [f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in rows]
    lines += ["", "FAILED: not every check passed." if found else "Every check that ran passed."]
    ratios = [ratio for subject in subjects if (ratio := speedup(results, subject))]
    if simulated:
        lines.append("SIMULATED: nothing ran on a GPU, and the times say nothing about one.")
    elif ratios:
        fast, races = sum(r >= WANTED_SPEEDUP for r in ratios), sum(s.fused for s in subjects)
        lines.append(f"{fast} of {races} steps are at least {WANTED_SPEEDUP}x the fastest peer.")
    return "\n".join(lines)
