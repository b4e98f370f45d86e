"""Writes the tables in docs/families.md from the heads, the tasks and the catalogue's cards.

python -m tools.family_table
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import ncnnpy
from ncnnpy import catalog
from ncnnpy.settings import recipes
from ncnnpy.settings.card import about, read_card
from ncnnpy.settings.settings import Settings, as_flags
from ncnnpy.tasks.task import Family
from ncnnpy.tasks.task_runner import TaskRunner
from tools.family_samples import FACES, INTERPOLATORS, OBJECTS, OTHERS, Detector, Other

PAGE = Path(__file__).parents[1] / "docs/families.md"
TABLE = re.compile(r"(<!-- Table (\w+): .*-->\n)\n(?:\|.*\n)*")
RECIPE_NAMES = {
    recipe: name.lower().replace("_", "-")
    for name, recipe in vars(recipes).items()
    if name.startswith(("RGB_", "BGR_"))
}
Row = list[str]


def recipe(settings: Settings) -> str:
    alone = Settings(pixel=settings.pixel, mean=settings.mean, norm=settings.norm)
    return RECIPE_NAMES.get(alone) or f"`{as_flags(alone)}`"


def title(family: str) -> str:
    """From "an SCRFD face detector" to "SCRFD face detector"."""
    name = family.partition(" ")[2]
    return name[0].upper() + name[1:]


def models(belongs: Callable[[Settings], bool]) -> str:
    shown = []
    for card in sorted(catalog.CARDS.glob("*.toml"), key=lambda card: card.stem):
        if belongs(read_card(card)):
            link = f"[{card.stem}](../ncnnpy/catalog/cards/{card.name})"
            licence = about(card)["license"].lower()
            mark = " †" if "non-commercial" in licence else " ‡" if "not stated" in licence else ""
            shown.append((f"**{link}**" if catalog.pullable_card(card.stem) else link) + mark)
    return ", ".join(shown)


def recipe_rows() -> Iterator[Row]:
    yield ["Recipe", "Flags"]
    yield from ([RECIPE_NAMES[x], f"`{as_flags(x)}`"] for x in recipes.USUAL)


def detector_rows(detectors: Iterable[Detector]) -> Iterator[Row]:
    yield ["`--head`", "Outputs", "Family", "`--size`, `--fit`", "Recipe", "`--conf`, `--iou`", "In the catalogue"]
    for detector in detectors:
        yield from _rows_of_head(detector)


def _rows_of_head(detector: Detector) -> Iterator[Row]:
    head, outputs = f"`{detector.head.value}`", detector.outputs
    cards = models(lambda card: card.head is detector.head)
    for x in detector.habits:
        usual = [f"{x.size}, {x.fit.value}", recipe(x.recipes[0]), f"{x.conf}, {x.iou or 'none'}"]
        yield [head, outputs, title(x.family), *usual, cards]
        head = outputs = cards = ""


def family_of(other: Other) -> Family:
    layers = ["Input in 0 1 in", *other.sample.splitlines()]
    param = "\n".join(["7767517", f"{len(layers)} {len(layers)}", *layers, ""])
    net = ncnnpy.load(param.encode(), ncnnpy.SeededWeights(0), device="cpu")
    runner = TaskRunner(net, note=print, labels=list(other.labels) or None).runner
    if not other.reader.suits(runner.layout()):
        raise ValueError(f"{other.reader.__name__} does not recognise the sample for: {other.outputs}")
    return other.reader(runner).family()


def other_rows() -> Iterator[Row]:
    yield ["Family", "Task", "Outputs", "Size", "Recipe", "What the trial checks", "In the catalogue"]
    for x in OTHERS:
        family = family_of(x)
        first = family.candidates[0]
        yield [
            title(family.name),
            x.task,
            x.outputs,
            str(first.size or x.size),
            recipe(first),
            x.check,
            models(x.has_card),
        ]


def interpolator_rows() -> Iterator[Row]:
    yield ["The graph has", "Family", "Recipe", "Padded with"]
    for sign, x in INTERPOLATORS.items():
        pixels = recipe(x.recipe) + ", less the frame's own mean colour" * x.is_centred
        padding = ("The edge" if x.pads_with_edge else "0") + ", if the graph needs it" * (x.multiples[0] == 1)
        yield [sign, title(x.name), pixels, padding]


def page() -> str:
    """The page's own text, with each table as it should be."""
    tables = {
        "recipes": recipe_rows(),
        "objects": detector_rows(OBJECTS),
        "faces": detector_rows(FACES),
        "others": other_rows(),
        "interpolators": interpolator_rows(),
    }

    def filled(match: re.Match[str]) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in tables.pop(match[2]))
        return "\n".join([match[1], header, "|-" * (header.count("|") - 1) + "|", *rows, ""])

    text = TABLE.sub(filled, PAGE.read_text(encoding="utf-8"))
    if tables:
        raise ValueError(f"{PAGE} has no place for the tables {', '.join(tables)}")
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
