"""A detector's part in a trial: the settings that its heads suggest, and which head and anchors read it best."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from ncnnpy.errors import Error
from ncnnpy.settings.labels import BUILT_IN, Labels, built_in
from ncnnpy.settings.recipes import has_recipe
from ncnnpy.settings.settings import HeadName, Settings, Size
from ncnnpy.tasks.detection.detect import Detect, Detections
from ncnnpy.tasks.detection.heads.head import Head
from ncnnpy.tasks.detection.scene import Finding, judge, scene
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.task import PASS, CallOptions, Family

LEAST_SIDE = 96
"""A detector that declares a smaller input, and takes others, declares a size that it is not used at."""
TABLEWARE = frozenset({"cup", "bowl", "spoon", "dining table"})
"""What COCO's detectors fairly call the espresso."""
ORDER_LEAD = 0.1
"""The person is found about as well in RGB as in BGR, but the wrong order mistakes other classes for each other."""


def family_of(task: Detect, heads: list[Head]) -> Family:
    given, first = task.settings.given, heads[0]
    candidates = [
        replace(recipe, size=_usual_size(task.runner, head), fit=head.habits.fit)
        for head in ([first] if has_recipe(given) else heads)
        for recipe in head.habits.recipes
    ]
    may_be_named = not given.labels and task.objects(first) in (BUILT_IN["coco"], BUILT_IN["voc"])
    has_guesses = len(heads) > 1 or bool(first.anchors and not given.anchors) or may_be_named
    order_lead = ORDER_LEAD if task.objects(first) > 1 else 0.0
    return Family(first.habits.family, candidates, has_guesses=has_guesses, order_lead=order_lead)


def best_reading(task: Detect) -> tuple[float, Settings]:
    """The best score of any head and anchors that fit the shapes, and the settings for that. One run serves all."""
    runner, framing = task.runner, task.framing(scene())
    rivals = sorted(_rivals(task, framing.size), key=lambda rival: rival[1].habits.conf)
    requests = [rival.request(framing.size, _call(head)) for rival, head in rivals]
    lowest_threshold = requests[0][0]
    wanted = list(dict.fromkeys(output for _, outputs in requests for output in outputs))
    outputs = runner.run({runner.input: runner.shown(framing), **lowest_threshold}, wanted)
    best = 0.0, Settings()
    for rival, head in rivals:
        with contextlib.suppress(Error):  # The wrong head may find no probabilities where it looks for them.
            result = rival.decode(outputs, framing, _call(head))
            assert isinstance(result, Detections)
            if (finding := judge(result.boxes, head.name is HeadName.LAYER)).score > best[0]:
                anchors, labels = rival.settings.given.anchors, _labels(task, head, finding)
                best = finding.score, Settings(fit=head.habits.fit, head=head.name, anchors=anchors, labels=labels)
    return best


def _usual_size(runner: ModelRunner, head: Head) -> Size | None:
    probe, own = runner.probe, runner.graph_size
    if own and (probe.fixed_size or (min(own) >= LEAST_SIDE and probe.takes(own))):
        return None
    return probe.nearest(head.habits.size)


def _rivals(task: Detect, size: Size) -> Iterator[tuple[Detect, Head]]:
    """The task with each head that fits, and each set of anchors that is known for that."""
    for head in task.heads(task.runner.layout(size)):
        for anchors in head.anchors.choices if head.anchors else [None]:
            yield type(task)(task.runner.trying(Settings(head=head.name, anchors=anchors))), head


def _call(head: Head) -> CallOptions:
    """The user's own threshold must not change what a model is taken for."""
    return CallOptions(head.habits.conf, outputs=False)


def _labels(task: Detect, head: Head, finding: Finding) -> Labels | None:
    """The built-in list that has as many names as the model has classes, and has the subject where the model does."""
    lists = [built_in(name) for name, count in BUILT_IN.items() if count == task.objects(head)]
    return next((x for x in lists if finding.score >= PASS and _agrees(x, finding, task.background)), None)


def _agrees(labels: Labels, finding: Finding, background: int) -> bool:
    """Many lists start with the person. Where this one has a cup, that tells it from the others."""
    subject, *on_table = (labels.names[index - background] for index in (finding.label, *finding.espresso))
    knows_the_cup = "cup" not in labels.names or not on_table or not TABLEWARE.isdisjoint(on_table)
    return subject == finding.subject and knows_the_cup
