import numpy as np
import pytest

from tests.tasks.made_up import FP32, constant_model, floats, noise, predictor, write_model


def projection(folder, weights, *ending):
    """128 sums over a picture of 16x16."""
    lines = ["Input in 0 1 in 0=16 1=16 2=3", f"InnerProduct fc 1 1 in fc 0=128 2={weights.size}", *ending]
    return write_model(folder, lines, FP32 + floats(weights))


def of_shapes():
    """Weights that are blind to colour, brightness and a mirror, and whose sums change sign upside down."""
    weights = np.random.default_rng(0).normal(size=(128, 1, 16, 16))
    weights = weights + weights[..., ::-1]
    weights = np.diff(np.diff(weights, 2, prepend=0, append=0), 2, axis=2, prepend=0, append=0)
    return (weights - weights[:, :, ::-1]) * np.reshape([0.299, 0.587, 0.114], (3, 1, 1))


def of_colours():
    return np.random.default_rng(0).normal(size=(128, 3, 1, 1)) * np.ones((16, 16))


def test_a_vector_that_knows_a_face_again_is_an_embedding(tmp_path):
    picture = noise(16, 16)
    result = predictor(projection(tmp_path, of_shapes()))(picture)
    assert result.task == "embed"
    # Its weights are blind to the mean and the norm, so no trial can choose among them.
    assert ["work about as well" in doubt for doubt in result.doubts] == [True]
    assert predictor(tmp_path / "model.param", norm=1 / 255)(picture).doubts == []
    np.testing.assert_allclose(result.vector, np.einsum("nchw,hwc", of_shapes(), picture / 255), atol=1e-2)


def test_a_model_that_takes_any_size_runs_at_that_of_aligned_faces_and_only_one_recipe_is_no_doubt(tmp_path):
    lines = [
        "Input in 0 1 in",
        "Clip c 1 1 in c 0=3 1=255",  # All other recipes lose the picture here.
        "Pooling p 1 1 c p 0=1 1=7 2=7",
        f"Convolution v 1 1 p v 0=128 1=16 6={of_shapes().size}",
        "Flatten out 1 1 v out",
    ]
    result = predictor(write_model(tmp_path, lines, FP32 + floats(of_shapes())))(noise(200, 200))
    assert (result.task, result.vector.shape, result.doubts) == ("embed", (128,), [])


@pytest.mark.parametrize(
    ("weights", "ending", "settings"),
    [
        (of_colours, [], {}),
        (of_shapes, ["Softmax p 1 1 fc p"], {}),
        (of_shapes, [], {"labels": list(map(str, range(128)))}),
        (of_colours, ["Reshape r 1 1 fc r 0=1 1=1 2=128", "Pooling p 1 1 r p 4=1"], {"norm": 1}),
    ],
)
def test_other_vectors_stay_classifications(tmp_path, weights, ending, settings):
    assert predictor(projection(tmp_path, weights(), *ending), **settings)(noise(16, 16)).task == "classify"


def test_a_pooling_at_the_end_suggests_an_embedding_but_does_not_confirm_it(tmp_path):
    model = projection(tmp_path, of_colours(), "Reshape r 1 1 fc r 0=1 1=1 2=128", "Pooling p 1 1 r p 4=1")
    result = predictor(model)(noise(16, 16))
    assert (result.task, len(result.doubts)) == ("embed", 1)


@pytest.mark.parametrize("labels", [None, "imagenet"])
def test_tensorflows_classes_start_with_a_background(tmp_path, labels):
    scores = np.eye(1001)[286] + np.eye(1001)[0] / 2
    result = predictor(constant_model(tmp_path, {"out": scores}), pixel="rgb", labels=labels)(noise(4, 4))
    assert [(x.index, x.label) for x in result.classes[:2]] == [(286, "Egyptian cat"), (0, "background")]
