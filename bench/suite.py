"""Runs the comparisons of docs/performance.md, and writes their tables and chart.

Each result is kept in the output folder as it comes, so a run that is stopped can go on.
"""

import argparse
import json
import pickle
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import idx_data
from chart import bar_chart
from compare import GRADCC, Rules, compare, describe_machine, say
from job import Job
from report import ONE_THREAD, UNFUSED, Comparison, cell, markdown

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    data: str | int  # an option's name, or the side of random colour images
    settings: tuple[str, ...] = ()
    input: str | None = None


def colour(name: str, model: str, side: int, batch: int) -> Case:
    settings = f"model={model}", f"batch_size={batch}"
    title = f"{name}, {side}x{side}, batch {batch}"
    return Case(title, "bench/models/photographs.py", side, settings, f"3x{side}x{side}")


def family(name: str, side: int, batch: int, arguments: str = "") -> Case:
    return colour(name, f"models.{name}(num_classes=10{arguments})", side, batch)


GROUPS = {
    "tutorials": [
        Case("mnist_cnn", "models/mnist_cnn.py", "mnist"),
        Case("mnist_cnn on Fashion-MNIST", "models/mnist_cnn.py", "fashion"),
        Case("mnist_mlp", "models/mnist_mlp.py", "mnist"),
        Case("mnist_deep_mlp", "models/mnist_deep_mlp.py", "mnist"),
        Case("fashion_linear", "models/fashion_linear.py", "fashion"),
        Case("stl10_resnet50", "models/stl10_resnet50.py", 96, ("weights=None",)),
    ],
    # No kernel has been profiled or tuned on these. Replace any that comes to be.
    "shapes": [
        colour("5x5 kernels", "plain(5, 36, 72)", 32, 96),
        colour("7x7 kernels", "plain(7, 40, 64, 88)", 32, 20),
        colour("odd channels", "plain(3, 19, 45, 77)", 32, 250),
        colour("one image", "plain(3, 64, 128, 256)", 32, 1),
        colour("few channels", "plain(5, 10, 20)", 32, 1024),
        colour("all-convolutional", "all_convolutional(72, 144)", 32, 36),
        colour("separable", "separable(24, 56, 120, 200)", 64, 28),
        colour("ReLU perceptron", "perceptron(nn.ReLU, 384, 192)", 32, 100),
        colour("tanh perceptron", "perceptron(nn.Tanh, 150, 150, 60)", 32, 8),
        family("resnet18", 224, 12),
        family("resnet34", 64, 40),
        colour("frozen resnet50", "frozen(models.resnet50(), 2048)", 112, 20),
    ],
    # Large dense products, where there is least arithmetic to leave out.
    "large products": [
        Case("wide ReLU perceptron, batch 1024", "bench/models/wide.py", "mnist"),
        colour("GELU perceptron", "perceptron(nn.GELU, 700, 700)", 32, 512),
    ],
    "families": [
        family("alexnet", 224, 32, ", dropout=0.0"),
        family("vgg11", 64, 32, ", dropout=0.0"),
        family("resnext50_32x4d", 96, 16),
        family("wide_resnet50_2", 96, 16),
        family("mobilenet_v2", 128, 32, ", dropout=0.0"),
        family("mobilenet_v3_small", 128, 32, ", dropout=0.0"),
        family("densenet121", 96, 16),
        family("squeezenet1_1", 128, 32, ", dropout=0.0"),
    ],
}


def run_case(case: Case, rules: Rules, options: argparse.Namespace) -> Comparison:
    say(case.name)
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(case.data, int):
            data = idx_data.noise(
                case.data, 1024 if case.data < 100 else 256, Path(scratch, "data")
            )
        else:
            data = getattr(options, case.data)
        job = Job(ROOT / case.file, data, None, case.input, case.settings)
        return replace(compare(job, rules), model=case.name)


def peak_flops(gradcc: Path) -> float:
    command: list[str | Path] = [gradcc, "bench", ROOT / "models/fashion_linear.py", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["peak"][
        "flops"
    ]


def speedup(result: Comparison) -> float:
    return result.fastest_peer().median_ms / result.entries[0].median_ms


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def cells(result: Comparison, peak: float) -> dict[str, str]:
    ours, peer = result.entries[0], result.fastest_peer()
    variants = {UNFUSED: "`--no-fuse`", ONE_THREAD: "one thread"}
    return {
        "model": result.model,
        "gradcc": figure(ours.median_ms),
        "range": f"{figure(min(ours.step_ms))} to {figure(max(ours.step_ms))}",
        **{variants[e.name]: figure(e.median_ms) for e in result.entries if e.name in variants},
        "fastest peer": f"{figure(peer.median_ms)}, {peer.name}",
        "ratio": f"{speedup(result):.2f}x",
        "dense floor": figure(result.step_flops / peak * 1e3),
        "in evaluation": cell(result.evaluation_speedup(ours), "{:.2f}x"),
    }


def table(results: list[Comparison], peak: float) -> str:
    body = [cells(result, peak) for result in results]
    rows = [list(body[0]), ["---"] * len(body[0]), *(list(row.values()) for row in body)]
    means = f"{statistics.geometric_mean(map(speedup, results)):.2f}x"
    if evaluations := [x for r in results if (x := r.evaluation_speedup(r.entries[0]))]:
        means += f", and {statistics.geometric_mean(evaluations):.2f}x in evaluation"
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), f"\nGeometric mean: {means}."])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--mnist", type=Path, required=True, help="a folder of IDX files")
    add("--fashion", type=Path, required=True, help="likewise")
    add("--out", type=Path, required=True)
    add("--gradcc", type=Path, default=GRADCC)
    add("--only", default="", help="run only the cases whose group or name starts so")
    add("--peers", nargs="+", default=Rules.peers)
    add("--every-setting", action="store_true", help="and not just the peers' likeliest")
    add("--evaluation", action="store_true", help="also time evaluation")
    add("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    rules = Rules(
        options.gradcc.resolve(),
        tuple(options.peers),
        not options.every_setting,
        unfused=False,
        evaluation=options.evaluation,
        rounds=options.rounds,
        seconds=1,
        compile_cache=options.out.resolve(),
    )
    results: dict[str, list[Comparison]] = {}
    for group, cases in GROUPS.items():
        for case in cases:
            kept = options.out / f"{case.name}.pickle"
            wanted = group.startswith(options.only) or case.name.startswith(options.only)
            if wanted and not kept.exists():
                in_full = replace(rules, unfused=True, one_thread=True, compile_cache=None)
                result = run_case(case, in_full if group == "tutorials" else rules, options)
                kept.write_bytes(pickle.dumps(result))
            if kept.exists():
                results.setdefault(group, []).append(pickle.loads(kept.read_bytes()))

    peak = peak_flops(rules.gradcc)
    machine = f"{describe_machine()} Measured peak: {peak / 1e9:.0f} GFLOP/s."
    tables = [f"## {group}\n\n{table(each, peak)}\n" for group, each in results.items()]
    details = markdown([each for group in results.values() for each in group], machine)
    (options.out / "results.md").write_text("\n".join([*tables, "## every peer\n", details]))
    bars = {group: [(r.model, speedup(r)) for r in each] for group, each in results.items()}
    (options.out / "speed.svg").write_text(bar_chart("Times as fast as the fastest peer", bars))
    print("\n".join([*tables, machine]))


if __name__ == "__main__":
    main()
