"""What all models of points share: the answer, and how it is judged on the portrait."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.window import Window
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.detection.boxes import Box
from ncnnpy.tasks.detection.detect import Detections
from ncnnpy.tasks.model_runner import Outputs
from ncnnpy.tasks.task import PASS, CallOptions, Task

_COCO = dict(enumerate(["nose", "left eye", "right eye", "left ear", "right ear", "left shoulder", "right shoulder"]))
_MPII = {8: "chin", 12: "right shoulder", 13: "left shoulder"}
_BLAZEPOSE = dict(zip((0, 2, 5, 7, 8, 11, 12), _COCO.values(), strict=True))
BODY_POINTS = {17: _COCO, 26: _COCO, 133: _COCO, 16: _MPII, 39: _BLAZEPOSE}
"""By their number in COCO, Halpe, COCO-WholeBody, MPII and BlazePose: those of the points that the portrait shows."""
HAND_POINTS = 21
MESH_POINTS = (468, 478)
FACE_POINTS = (68, 81, 98, 106, *MESH_POINTS)
"""Those of 300-W without and with the forehead, WFLW, JD-106, and MediaPipe's mesh without and with the irises."""


class Points(Task):
    name = TaskName.POSE

    @property
    def count(self) -> int:
        raise NotImplementedError

    @property
    def subject(self) -> str:
        if self.count == HAND_POINTS:
            return "hand"
        return "face" if self.count in FACE_POINTS else "person" if self.count in BODY_POINTS else "object"

    @property
    def margin(self) -> float:
        """By this factor are the crops that such models learn from larger than a detector's box."""
        return 1.15 if self.subject == "face" and self.count not in MESH_POINTS else 1.3

    def answer(self, outputs: Outputs, framing: Framing, places: Array, scores: Array) -> Detections:
        """`places` are in pixels of the model's input."""
        places = framing.to_picture(places)
        around = np.clip([places.min(axis=0), places.max(axis=0)], 0, framing.picture.size)
        keypoints = tuple(map(tuple, np.column_stack([places, scores]).tolist()))
        labels = self.settings.given.labels
        label = labels.names[0] if labels and len(labels.names) == 1 else self.subject
        box = Box(0, label, float(scores.mean()), tuple(around.ravel().tolist()), keypoints=keypoints)
        return Detections(self.name.value, outputs, framing.picture, (box,))

    def on_portrait(self, window: Window) -> tuple[Array, Array]:
        """The points that it finds in this part of the portrait, in pixels of the whole, and their scores."""
        from ncnnpy.tasks.trial import samples

        [result] = self.run([window.cut(samples.portrait())], CallOptions(is_crop=True))
        assert isinstance(result, Detections)
        points = np.array(result.boxes[0].keypoints)
        return window.to_picture(points[:, :2]), points[:, 2]

    def score(self) -> float | None:
        return {"person": self._body_score, "face": self._face_score}.get(self.subject, lambda: None)()

    def _body_score(self) -> float:
        """A body passes if its points are in place, and then by how sure they are."""
        from ncnnpy.tasks.trial import samples

        known, whole = BODY_POINTS[self.count], np.array(samples.portrait().size)
        places, scores = (x[list(known)] for x in self.on_portrait(Window.at(whole / 2, whole)))
        errors = np.linalg.norm(places - [samples.portrait_place(name) for name in known.values()], axis=1)
        # Under a coat, a shoulder's place is vague.
        allowed = [whole[0] * (0.18 if "shoulder" in name else 0.09) for name in known.values()]
        return PASS * float((errors < allowed).all() + 0.99 * scores.mean())

    def _face_score(self) -> float:
        """The points may be in any order, but some must lie on each feature, and all must stay there as the crop moves.

        A model that gets the wrong pixels draws an average face in the middle of any crop.
        """
        from ncnnpy.tasks.trial import samples

        known = {name: samples.portrait_place(name) for name in samples.FACE_FEATURES}
        features = np.array(list(known.values()))
        eyes = np.linalg.norm(known["left eye's corner"] - known["right eye's corner"])
        centre, side = samples.portrait_place("face"), 1.75 * eyes * self.margin
        found, errors = [], []
        for shift, angle in ((0.05, 0.15), (-0.05, -0.15)):
            points, _ = self.on_portrait(Window.at(centre + shift * side, (side, side), angle))
            found.append(points)
            errors.append(np.linalg.norm(points[:, None] - features, axis=2).min(axis=0).mean())
            if errors[-1] > eyes / 5 or not 1.2 < np.ptp(points[:, 0]) / eyes < 2:
                return 0.0
        drift = np.linalg.norm(found[0] - found[1], axis=1).mean()
        return max(0.0, 1 - float((np.mean(errors) + drift) / eyes) / 0.25)
