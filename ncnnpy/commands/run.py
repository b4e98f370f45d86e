"""`ncnnpy run`: pictures, arrays, a video, speech or a prompt through a model."""

from __future__ import annotations

from collections.abc import Collection
from fractions import Fraction
from typing import Any

import click
from click.core import ParameterSource

from ncnnpy.commands.common import options
from ncnnpy.commands.common.help import GroupedCommand
from ncnnpy.errors import InputError
from ncnnpy.format.locate import find_param, model_path, whisper_stems
from ncnnpy.pictures.formats import QUALITIES
from ncnnpy.settings.settings import PARSERS, HeadName, TaskName, parse_bytes, plain
from ncnnpy.tasks.saving import SUFFIXES

HEADINGS = {
    "--size": "How the model takes a picture",
    "--task": "How its outputs are read",
    "--conf": "Boxes and poses",
    "--range": "Pictures from pictures",
    "--prompt": "Text from a language model",
    "--language": "Text from speech",
    "--output": "What to write",
    "--codec": "Writing a video",
    "--recursive": "Folders and clusters",
    "--device": "Where it runs",
    "--help": "Help",
}
EXAMPLES = {
    "Draw what an Ultralytics export finds": "ncnnpy run yolo11n_ncnn_model photo.jpg -o found.png",
    "Upscale a folder; if it is stopped, run it again to go on": "ncnnpy run upscaler.param frames/ -o large/",
    "Say how a model takes its pixels, and save that for next time": (
        "ncnnpy run model.param cat.png --size 227 --pixel bgr --norm 1 --save-card"
    ),
    "Ask a language model": 'ncnnpy run smollm2-135m --prompt "Why is the sky blue?"',
    "Make subtitles": "ncnnpy run whisper-tiny talk.mp4 -o talk.srt",
}
FOR_PROMPTS = ("prompt", "system", "chat", "max_tokens", "temperature", "top_k", "top_p", "repetition_penalty", "seed")
FOR_ALL = ("device", "precision", "as_json")


def _rate(text: str) -> Fraction:
    try:
        rate = Fraction(text.replace(",", "."))
    except (ValueError, ZeroDivisionError):
        rate = Fraction(0)
    if not 0.001 <= rate <= 1000:
        raise InputError(f"a rate is a number or a fraction from 0.001 to 1000, not {text!r}")
    # These are the usual ways to write the rates of NTSC.
    is_ntsc = round(float(rate), 2) in (23.98, 29.97, 59.94, 119.88)
    return round(rate) * Fraction(1000, 1001) if is_ntsc else rate.limit_denominator(1001)


def _tile(text: str) -> int | None:
    return None if text.strip() == "0" else int(PARSERS["tile"](text))


@click.command(cls=GroupedCommand, headings=HEADINGS, examples=EXAMPLES)
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@options.size
@options.fit
@options.pixel
@options.mean
@options.norm
@options.setting("task", "TASK", f"What the outputs mean: {', '.join(task.value for task in TaskName)}.")
@click.option("--labels", metavar="FILE|coco|voc|imagenet", help="Class names or characters, one a line.")
@options.setting("blank", "first|last|listed", "Which class of a text model stands for no character.")
@options.blob
@options.setting("then", "MODEL", "Run this second model on each box that the first one finds.")
@options.setting("state", "IN=OUT,...", "Inputs that take an output of the frame before, in a video.")
@options.setting("conf", "SCORE", "Keep boxes that score above this.")
@options.setting("iou", "SHARE", "Drop a box that overlaps a better one by more than this.")
@options.setting("head", "HEAD", f"The layout of the boxes: {', '.join(head.value for head in HeadName)}.")
@options.setting("anchors", "W,H,...", "The anchors of a YOLOv5 head that does not apply them itself.")
@options.setting("keypoints", "N[,2|3]", "The keypoints of a pose, and the values of each.")
@options.setting("range", "BLACK,WHITE|own|logits", "The output values that become black and white.")
@options.setting("scale", "FACTOR", "Resample the resulting picture to this many times the input's size.", "-s")
@options.parsed("tile", "N", "Work in tiles of up to N pixels a side, plus their overlap. 0 is automatic.", _tile, "-t")
@options.setting("edge", "repeat|wrap", "What lies beyond the picture's edge. wrap keeps a texture tileable.")
@options.setting("alpha", "resize|model", "What enlarges the transparency. model keeps its edges as sharp as the rest.")
@options.switch("tta", "Average eight runs on the picture, turned and mirrored.")
@options.switch("cutout", "Give the picture itself, with the model's matte as its transparency.")
@options.setting("colormap", "gray|inferno|viridis", "The colours of a depth map or a matte.")
@options.setting("bits", "8|16", "The bits of each sample of the result. Without it, those of the input.")
@options.switch("residual", "The model gives only the detail, which is added to the enlarged input.")
@options.setting("planes", "VALUE,...", "Constant channels that the model takes after the picture's.")
@click.option("--prompt", metavar="TEXT", help="What to answer, in place of any INPUT. - reads it from stdin.")
@click.option("--system", metavar="TEXT", help="The system prompt, in place of the model's own.")
@options.switch("chat", "With --no-chat, the prompt is continued as it is, without the chat template.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The longest answer. 1024 without it.")
@click.option("--temperature", type=click.FloatRange(0), metavar="T", help="0 takes the likeliest. 0.3 without it.")
@click.option("--top-k", type=click.IntRange(0), metavar="N", help="Draw from the N likeliest, or 0. 50 without it.")
@click.option("--top-p", type=click.FloatRange(0, 1), metavar="P", help="And from this share. 0.8 without it.")
@click.option("--repetition-penalty", type=click.FloatRange(0.01, 100), metavar="R", help="Above 1, it repeats less.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same answer.")
@click.option("--language", metavar="CODE", help="What is spoken, as in en or de. Without it, it is detected.")
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    help="Write a picture, a .npz, a folder of them, a .jsonl or a video; for speech, a .txt, .srt or .json.",
)
@click.option(
    "-f",
    "--format",
    "extension",
    type=click.Choice([suffix[1:] for suffix in SUFFIXES], case_sensitive=False),
    help="The format of the files in that folder, or of stdout with -o -.",
)
@click.option(
    "--quality",
    type=click.IntRange(QUALITIES[0], QUALITIES[-1]),
    metavar="N",
    help="Of a JPEG or WebP. Without it, JPEG has 95 and WebP is lossless.",
)
@click.option("--save-card", is_flag=True, help="Write the settings into the model's card, for next time.")
@options.as_json
@click.option("--codec", metavar="NAME", help="The encoder of a video, such as libx265 or h264_nvenc.")
@click.option("--crf", type=float, metavar="N", help="Its quality: lower is better. H.264 has 18 without it.")
@options.parsed(
    "fps", "RATE", "Frames a second, as in 24 or 30000/1001, of a video of pictures or interpolated frames.", _rate
)
@click.option("--recursive", is_flag=True, help="Take the pictures in subfolders too.")
@click.option("--overwrite", is_flag=True, help="Make again what an earlier run has finished.")
@click.option("--keep-existing", is_flag=True, help="Leave every result that is there, whoever made it.")
@click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="Pictures under way at once for each device.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the work to the workers of this Dask scheduler.")
@click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|cpu|vulkan|vulkan:N|all",
    help="Where the model runs. all, or a list with commas, shares the work.",
)
@options.precision
@options.keep_fp32
@options.parsed("memory", "BYTES", "Use at most this much device memory, as in 256M.", parse_bytes)
def run(model: str, inputs: tuple[str, ...], **flags: Any) -> None:
    """Run a model on pictures, arrays, a video, speech or a prompt.

    MODEL is a .param file, its .bin, their folder, or the name of a pulled model. INPUT is a picture, a folder, a
    pattern, a .npy, a .npz, a video, or - for stdin; a model with several inputs takes NAME=FILE for each, and one
    that interpolates frames two pictures or a video. Whisper takes sound or video, and a language model --prompt.
    Settings that no flag gives come from the model's card, then from the catalogue, then from its graph and a trial.
    """
    if flags["prompt"] is not None:
        from ncnnpy.commands.generation import generate

        if inputs:
            raise click.UsageError(f"--prompt takes no INPUT, such as {inputs[0]}: put the whole prompt in quotes")
        generate(model, **_only(flags, (*FOR_PROMPTS, *FOR_ALL), "a language model"))
        return
    if not inputs:
        raise click.UsageError("Missing argument 'INPUT...', or --prompt for a language model.")
    if _is_speech(model, inputs):
        from ncnnpy.commands.transcription import transcribe

        succeeded = transcribe(model, inputs, **_only(flags, ("language", "output", *FOR_ALL), "speech"))
    else:
        succeeded = _run_job(model, inputs, flags)
    if not succeeded:
        raise click.exceptions.Exit(1)


def _run_job(model: str, inputs: tuple[str, ...], flags: dict[str, Any]) -> bool:
    from ncnnpy.commands.job_runner import JobRunner
    from ncnnpy.jobs.spec import JobSpec

    param = find_param(model)
    flags = {name: value for name, value in flags.items() if name not in (*FOR_PROMPTS, "language")}
    _only(flags, flags, "pictures and arrays")
    own = {name: flags.pop(name) for name in JobRunner.FLAGS}
    device, quality = flags.pop("device"), flags.pop("quality")
    spec = JobSpec(param, device, {name: plain(value) for name, value in flags.items()}, quality)
    return JobRunner(spec, **own).on(inputs)


def _is_speech(model: str, inputs: tuple[str, ...]) -> bool:
    """One of Whisper's networks can still be run by itself, on arrays."""
    from ncnnpy.jobs.inputs import ARRAY_SUFFIXES, is_folder

    if not whisper_stems(path := model_path(model)):
        return False
    return is_folder(path) or not any(name.lower().endswith(ARRAY_SUFFIXES) or is_folder(name) for name in inputs)


def _only(flags: dict[str, Any], names: Collection[str], use: str) -> dict[str, Any]:
    """Those of these names that have a value. Any other flag that was typed is refused, so that none is ignored."""
    context = click.get_current_context()
    for option in context.command.params:
        is_typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_typed and isinstance(option, click.Option) and option.name not in names:
            raise click.UsageError(f"{max(option.opts, key=len)} is not for {use}")
    return {name: flags[name] for name in names if flags[name] is not None}
