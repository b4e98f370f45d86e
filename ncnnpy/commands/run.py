"""`ncnnpy run`: pictures through a model."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ncnnpy.commands import options, terminal
from ncnnpy.errors import Error
from ncnnpy.tasks.card import settings_beside
from ncnnpy.tasks.labels import read_labels
from ncnnpy.tasks.settings import Settings, TaskName
from ncnnpy.zoo.catalog import locate

if TYPE_CHECKING:
    from ncnnpy.tasks.predictor import Prediction


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.size
@options.setting("fit", "stretch|crop|letterbox", "How a picture is brought to that size.")
@options.pixel
@options.setting("mean", "M[,M,M]", "Subtracted from pixels of 0 to 255.")
@options.setting("norm", "N[,N,N]", "Multiplies the difference, as in 1/255.")
@options.setting("task", "|".join(task.value for task in TaskName), "What the outputs mean.")
@click.option("--labels", metavar="FILE", help="Class names, one a line.")
@options.device
@options.precision
@click.option("-o", "--output", metavar="PATH", help="Store the raw outputs in a .npz, or in a folder of them.")
@options.as_json
def run(
    model: str,
    inputs: tuple[str, ...],
    labels: str | None,
    device: str,
    precision: str,
    output: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run a model on pictures.

    MODEL is a .param file with its .bin beside it, or the name of a pulled model. Settings that no flag gives come
    from the model's card, then from its graph.
    """
    from ncnnpy.tasks.predictor import Predictor
    from ncnnpy.tasks.saving import destinations, save_outputs

    param = locate(model)
    settings = Settings(**flags, labels=None if labels is None else read_labels(Path(labels)))
    settings = settings.over(settings_beside(param))
    also_read = [param, settings.labels.source] if settings.labels else [param]
    files = {} if output is None else destinations(output, [Path(name) for name in inputs], also_read)

    started = time.perf_counter()
    net = options.load_net(param, device, precision)
    ready_seconds = time.perf_counter() - started
    predict = Predictor(net, settings, terminal.note)

    run_seconds = []
    for name in inputs:
        try:
            prediction = predict(Path(name))
            if files:
                save_outputs(prediction.outputs, files[Path(name)])
        except Error as error:
            _print_failure(name, error, as_json)
            continue
        _print_answer(name, prediction, as_json, with_heading=len(inputs) > 1)
        ready_seconds += prediction.plan_seconds
        run_seconds.append(prediction.run_seconds)

    if run_seconds:
        terminal.note(f"{options.where(net)}: {_times(ready_seconds, run_seconds)}")
    if len(run_seconds) < len(inputs):
        raise click.exceptions.Exit(1)


def _print_answer(name: str, prediction: Prediction, as_json: bool, with_heading: bool) -> None:
    if as_json:
        terminal.print_json({"input": name, "task": prediction.task.value, **prediction.answer.to_json()})
        return
    if with_heading:
        terminal.say(f"{name}:")
    terminal.print_table(prediction.answer.rows())


def _print_failure(name: str, error: Error, as_json: bool) -> None:
    # The engine's errors name a layer or a blob, and know nothing of the file.
    terminal.complain(error if str(Path(name)) in str(error) else Error(f"{name}: {error}"))
    if as_json:
        terminal.print_json({"input": name, "error": str(error)})


def _times(ready_seconds: float, run_seconds: list[float]) -> str:
    ran = "ran" if len(run_seconds) == 1 else f"ran {len(run_seconds)} inputs"
    return f"ready in {terminal.duration(ready_seconds)}, {ran} in {terminal.duration(sum(run_seconds))}"
