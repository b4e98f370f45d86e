import numpy as np

from tests.wheel import Network, line, seeded, uniform


def test_split_and_noop_hand_their_input_on(target):
    x = uniform(seeded("plumbing"), (3, 5, 7))
    lines = [line("Split", "x", "a b"), line("Noop", "a", "out")]
    Network(lines, {"x": x}, outputs=("out", "b")).check(target)


def test_input_declares_its_shape():
    x = np.zeros(1, np.float32)
    net = Network([line("Input", "", "y", w=7, h=5, c=3)], {"x": x}).load()
    assert net.declared_shapes == {"x": None, "y": (3, 5, 7)}
