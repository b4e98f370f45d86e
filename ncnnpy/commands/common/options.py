"""The flags that several commands share, and loading the model that they describe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ncnnpy.commands.common import terminal
from ncnnpy.errors import InputError
from ncnnpy.format.weights import SeededWeights
from ncnnpy.net import Net, load
from ncnnpy.settings.settings import PARSERS

Command = TypeVar("Command", bound=Callable[..., Any])


def setting(name: str, metavar: str, description: str, *short: str) -> Callable[[Command], Command]:
    """The flag for the field `name` of `Settings`, read as a card's value is."""
    return parsed(name, metavar, description, PARSERS[name], *short)


def switch(name: str, description: str) -> Callable[[Command], Command]:
    """The same for a setting that is on or off. The flag with `no-` overrides a card."""
    return click.option(f"--{name}/--no-{name}", default=None, help=description)


def parsed(
    name: str, metavar: str, description: str, read: Callable[[str], Any], *short: str
) -> Callable[[Command], Command]:
    """A flag whose text goes through `read`."""

    def parse(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else read(text)
        except InputError as error:
            raise click.BadParameter(str(error)) from error

    return click.option(*short, f"--{name.replace('_', '-')}", metavar=metavar, help=description, callback=parse)


size = setting("size", "WxH", "The size of the model's input.")
pixel = setting("pixel", "rgb|bgr|gray", "The channels that the model takes.")
fit = setting("fit", "stretch|crop|letterbox", "How a picture is brought to that size.")
mean = setting("mean", "M[,M,M]", "Subtracted from pixels of 0 to 255.")
norm = setting("norm", "N[,N,N]", "Multiplies the difference, as in 1/255.")
blob = setting("blob", "NAME", "Read this blob, and not the model's outputs.")
keep_fp32 = setting("keep_fp32", "LAYER,FIRST..LAST", "Layers that work in fp32 whatever the precision.")
seed = click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="Make up the weights, so that no .bin is needed."
)
device = click.option(
    "--device", default="auto", show_default=True, metavar="auto|cpu|vulkan|vulkan:N", help="Where the model runs."
)
precision = click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "fp16-storage", "fp16"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="auto is the fastest that the device has.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")


def load_net(
    param: Path, device: str, precision: str, seed: int | None = None, keep_fp32: Sequence[str] | None = None
) -> Net:
    """Load a model, and say so if it is on the CPU for want of a GPU."""
    weights = None if seed is None else SeededWeights(seed)
    net = load(param, weights, device=device, precision=precision, keep_fp32=keep_fp32 or ())
    mention_fallback(net)
    return net


def mention_fallback(net: Net) -> None:
    if net.fallback_reason:
        terminal.note(f"running on the CPU: {net.fallback_reason}")


def where(net: Net) -> str:
    """The device and the precision, for a report."""
    return f"{net.device.id} ({net.device.name}), {net.precision}"
