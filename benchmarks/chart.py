"""Draw how many times faster than ncnn each model runs, as an SVG bar chart.

Each of RESULTS is a file as `compare.py --json` writes it: {name: {"ncnn": {"ms": ...}, "ncnnpy": {"ms": ...}}}.
"""

from __future__ import annotations

import json
import statistics
from html import escape
from pathlib import Path

import click
import harness

import ncnnpy
from ncnnpy.files import atomic_write, read_text

# The background is the page's own, so each colour has a contrast of about 4:1 with both white and near-black.
_INK, _BAR = "#747d88", "#2f81f7"
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 760, 190, 190, 62, 22


def read_times(path: Path) -> dict[str, tuple[float, float]]:
    """ncnn's and ncnnpy's milliseconds, for the models that both ran."""
    try:
        rows = json.loads(read_text(path, "results")).items()
        times = {
            name: (float(row["ncnn"]["ms"]), float(row["ncnnpy"]["ms"]))
            for name, row in rows
            if row["ncnn"] and row["ncnnpy"]
        }
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ncnnpy.InputError(f"{path} does not hold the results of compare.py: {error!r}") from error
    if not times or not all(ms > 0 for pair in times.values() for ms in pair):
        raise ncnnpy.InputError(f"{path} needs positive times from both engines")
    return times


def draw(times: dict[str, tuple[float, float]], title: str) -> str:
    ratios = {name: theirs / ours for name, (theirs, ours) in times.items()}
    unit = (_WIDTH - _LEFT - _RIGHT) / max(1, *ratios.values())
    bottom = _TOP + _ROW * len(ratios)
    subtitle = f"Geometric mean {statistics.geometric_mean(ratios.values()):.1f}x, from host array to host array"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 28}" width="{_WIDTH}" role="img" '
        f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{_INK}">',
        f"<title>{escape(title)}. {subtitle}.</title>",
        f'<text x="8" y="22" font-size="16" font-weight="600">{escape(title)}</text>',
        f'<text x="8" y="42">{subtitle}</text>',
        f'<text x="{_WIDTH - 70}" y="{_TOP - 4}" text-anchor="end">ncnn ms</text>',
        f'<text x="{_WIDTH - 4}" y="{_TOP - 4}" text-anchor="end">ncnnpy</text>',
    ]
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        top, length = _TOP + _ROW * row, ratio * unit
        line = f'y="{top + 15}"'
        parts += [
            f'<text x="{_LEFT - 8}" {line} text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{top + 3}" width="{length:.1f}" height="{_ROW - 6}" rx="2" fill="{_BAR}"/>',
            f'<text x="{_LEFT + max(length, unit) + 6:.1f}" {line} font-weight="600" fill="{_BAR}">{ratio:.1f}x</text>',
            f'<text x="{_WIDTH - 70}" {line} text-anchor="end">{times[name][0]:.2f}</text>',
            f'<text x="{_WIDTH - 4}" {line} text-anchor="end">{times[name][1]:.2f}</text>',
        ]
    parts += [
        f'<path d="M{_LEFT + unit:.1f} {_TOP - 2}V{bottom + 4}" stroke="{_INK}" stroke-dasharray="3 3"/>',
        f'<text x="{_LEFT + unit:.1f}" y="{bottom + 20}" text-anchor="middle">ncnn = 1x</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


@click.command(cls=harness.Benchmark, help=__doc__)
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--title", default="Times faster than ncnn on the same GPU", show_default=True)
@click.option("-o", "--output", default="docs/speed.svg", show_default=True, type=click.Path(path_type=Path))
def main(results: list[Path], title: str, output: Path) -> None:
    times = {name: pair for path in results for name, pair in read_times(path).items()}
    with atomic_write(output) as file:
        file.write(draw(times, title).encode())


if __name__ == "__main__":
    main()
