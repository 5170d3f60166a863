"""The results of a comparison, as Markdown and as JSON."""

import math
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

FUSED, UNFUSED, TUNED = "gradcc", "gradcc --no-fuse", "gradcc --tune"
ONE_THREAD = "gradcc --threads 1"


@dataclass
class Entry:
    """One contender in one setting."""

    name: str
    variant: str = ""
    step_ms: list[float] = field(default_factory=list)  # one for each round
    evaluation_ms: list[float] = field(default_factory=list)  # a batch
    update_error: float | None = None
    cold_start_seconds: float | None = None
    peak_mb: float | None = None
    failure: str | None = None

    @property
    def median_ms(self) -> float:
        return statistics.median(self.step_ms) if self.step_ms else math.inf


@dataclass
class Comparison:
    model: str
    batch: int
    check_seconds: float
    cached_build_seconds: float
    step_flops: float
    entries: list[Entry]

    def peers(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.name not in (FUSED, UNFUSED, ONE_THREAD)]

    def fastest_peer(self) -> Entry:
        return min(self.peers(), key=lambda entry: entry.median_ms)

    def evaluation_speedup(self, entry: Entry) -> float | None:
        times = [statistics.median(e.evaluation_ms) for e in self.peers() if e.evaluation_ms]
        return (
            min(times) / statistics.median(entry.evaluation_ms)
            if times and entry.evaluation_ms
            else None
        )

    def speedup(self, entry: Entry) -> float | None:
        ratio = self.fastest_peer().median_ms / entry.median_ms
        return ratio if 0 < ratio < math.inf else None

    def best_entries(self) -> list[Entry]:
        names = dict.fromkeys(entry.name for entry in self.entries)
        return [
            min((e for e in self.entries if e.name == name), key=lambda e: e.median_ms)
            for name in names
        ]


def cell(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def row(comparison: Comparison, entry: Entry) -> list[str]:
    ran = bool(entry.step_ms)
    return [
        comparison.model,
        str(comparison.batch),
        f"{entry.name} ({entry.variant})" if entry.variant and ran else entry.name,
        f"{entry.median_ms:.4g}" if ran else "not run",
        f"{min(entry.step_ms):.4g} to {max(entry.step_ms):.4g}" if ran else "",
        cell(comparison.speedup(entry), "{:.2f}x"),
        cell(comparison.evaluation_speedup(entry), "{:.2f}x"),
        cell(entry.peak_mb, "{:.0f}"),
        cell(entry.cold_start_seconds, "{:.2f}"),
        cell(comparison.check_seconds if entry.name == FUSED else None, "{:.3f}"),
    ]


def markdown(comparisons: list[Comparison], machine: str) -> str:
    header = ["model", "batch", "run by", "ms a step", "range", "against the fastest peer"]
    rows = [[*header, "in evaluation", "peak MB", "cold start, s", "check, s"], ["---"] * 10]
    rows += [row(each, entry) for each in comparisons for entry in each.best_entries()]
    failures = [
        f"- {each.model}, {entry.name} {entry.variant}: {entry.failure}"
        for each in comparisons
        for entry in each.entries
        if entry.failure
    ]
    table = [f"| {' | '.join(cells)} |" for cells in rows]
    return "\n".join([*table, "", machine, *(["", "Not run:", *failures] if failures else [])])


def as_json(comparisons: list[Comparison], machine: str) -> dict[str, Any]:
    def entry_json(comparison: Comparison, entry: Entry) -> dict[str, Any]:
        median = entry.median_ms if entry.step_ms else None
        return asdict(entry) | {"median_ms": median, "speedup": comparison.speedup(entry)}

    models = [
        asdict(each) | {"entries": [entry_json(each, entry) for entry in each.entries]}
        for each in comparisons
    ]
    return {"machine": machine, "models": models}
