"""Prints the figures of `evaluate` and `compare`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cropclaim.cli.common import counts, printable, say, table
from cropclaim.wording import decimal, percent, several, spoken
from schemas.labels import HEALTHY

if TYPE_CHECKING:
    from training.data.examples import DataSet


def show_data(data: "DataSet", unknown: Sequence[str]) -> None:
    """Says how a data set was understood. It goes to standard error, so that --json stays clean."""
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for example in data.examples:
        classes[example.crop or "no crop"][example.condition or "unlabelled"] += 1
    lines = [f"Understood {several(len(data.examples), 'photo')}:"]
    lines += [
        f"  {crop}: {', '.join(f'{name} {n:,}' for name, n in sorted(own.items()))}"
        for crop, own in sorted(classes.items())
    ]
    if splits := Counter(example.split for example in data.examples if example.split):
        lines.append(f"  splits: {', '.join(f'{name} {n:,}' for name, n in splits.items())}")
    if not any(HEALTHY in own for own in classes.values()):
        lines.append("Warning: no class is healthy, so every photo counts as damaged. If one is, call it healthy.")
    if unknown:
        lines.append(f"Warning: the bundle has no class {', '.join(unknown)}, so it cannot name those photos rightly.")
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def show_evaluation(figures: dict[str, Any]) -> None:
    from training.evaluation.metrics import TITLES

    sources = figures["sources"] | ({"all": figures["overall"]} if len(figures["sources"]) > 1 else {})
    photos = f"{figures['overall']['photos']:,} {figures['split']} photos"
    say(f"Bundle {figures['model']} at tau {figures['tau']:.3f}, on {photos}.", "")
    rows = [[title, *(_cell(source[name]) for source in sources.values())] for name, title in TITLES.items()]
    table(["", *sources], (row for row in rows if set(row[1:]) != {"-"}))
    branches = {name: {"ECE": c["ece"], "sampling noise": c["noise"]} for name, c in figures["calibration"].items()}
    for title, results in ({"branch": branches} | figures["studies"]).items():
        if results:
            say("")
            headers = [title, *map(spoken, next(iter(results.values())))]
            table(headers, ([name, *map(_cell, row.values())] for name, row in results.items()))
    counts("Left out", {why: left["photos"] for why, left in figures["left_out"].items()})


def show_comparison(figures: dict[str, Any]) -> None:
    from training.comparison.compare import SECTIONS

    def cell(system: dict[str, Any], name: str) -> str:
        mean, interval = system[name], system["intervals"].get(name)
        if name in ("parameters", "photos_per_second"):
            return f"{mean:,.0f}"
        return decimal(mean) + (f" ±{interval[1] - mean:.3f}" if interval else "")

    systems = figures["systems"]
    say(f"{figures['photos']:,} test photos, {len(figures['seeds'])} seeds; {figures['protocol']}.")
    for columns in SECTIONS.values():
        say("")
        table(["", *map(spoken, columns)], ([name, *(cell(s, c) for c in columns)] for name, s in systems.items()))
    say("", "Weakest classes, by F1")
    for name, system in systems.items():
        say(f"  {name}: " + ", ".join(f"{pair} {f1:.2f}" for pair, f1 in system["weakest_classes"].items()))
    differing = [test for test in figures["mcnemar"] if test["significant"]]
    say("", f"McNemar with Holm's correction: {len(differing)} of {len(figures['mcnemar'])} pairs differ")
    say(
        *(f"  {t['one']} - {t['other']}: {100 * t['difference']:+.2f} points, p = {t['p_holm']:.2g}" for t in differing)
    )


def _cell(value: Any) -> str:
    return f"{percent(value)} of {value['of']}" if isinstance(value, dict) else decimal(value)
