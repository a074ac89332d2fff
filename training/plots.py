"""Plots and pictures for reports, as data URIs, so that a report is one file."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from worker.images.decode import decode
from worker.spreadsheets.writing import replacing

GREEN = "#23663f"
# A label with dollar signs is a label, not a formula.
matplotlib.rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
)


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("training"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(pages.get_template(template).render(values), encoding="utf-8")


def thumbnail(path: Path) -> str:
    image = decode(path.read_bytes(), 180).image
    image.thumbnail((220, 220))
    image.info.clear()
    image.save(saved := io.BytesIO(), "JPEG", quality=75)
    return _uri("jpeg", saved)


def confusion(truth: Sequence[str], guesses: Sequence[str], title: str) -> str:
    names = sorted({*truth, *guesses})
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (np.searchsorted(names, truth), np.searchsorted(names, guesses)), 1)
    figure = Figure((3 + 0.24 * len(names),) * 2, layout="constrained")
    axes = figure.subplots()
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Greens", vmin=0, vmax=1)
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=6)
    axes.set(title=title, xlabel="answer", ylabel="truth")
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    return _png(figure)


def lines(
    series: Mapping[str, tuple[Sequence[Any], Sequence[Any]]], x: str, y: str, title: str = "", diagonal: bool = False
) -> str:
    figure = Figure((3.2, 2.9) if diagonal else (5, 3.4), layout="constrained")
    axes = figure.subplots()
    if diagonal:
        axes.plot([0, 1], [0, 1], color="#bbb", linestyle="--")
    for name, (across, up) in series.items():
        axes.plot(across, up, marker="o", markersize=3, label=name)
    axes.set(xlabel=x, ylabel=y, title=title)
    if len(series) > 1:
        axes.legend(frameon=False)
    return _png(figure)


def intervals(estimates: Mapping[str, Mapping[str, Any]], title: str) -> str:
    figure = Figure((5, 1 + 0.26 * len(estimates)), layout="constrained")
    axes = figure.subplots()
    means = [estimate["mean"] for estimate in estimates.values()]
    reach = [(estimate["interval"] or [0, estimate["mean"]])[1] - estimate["mean"] for estimate in estimates.values()]
    axes.errorbar(means, list(estimates), xerr=reach, fmt="o", color=GREEN, capsize=3)
    axes.invert_yaxis()
    axes.set_title(title)
    return _png(figure)


def _png(figure: Figure) -> str:
    figure.savefig(saved := io.BytesIO(), format="png", dpi=100)
    return _uri("png", saved)


def _uri(kind: str, saved: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(saved.getvalue()).decode()}"
