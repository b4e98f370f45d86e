import json

import numpy as np
import pytest

from ncnnpy.tasks.language.description import Description
from ncnnpy.tasks.language.rope import Rope

LONG = {"type": "LongRoPE", "short_factor": [1, 2], "long_factor": [4, 10], "original_max_position_embeddings": 32}


# With a depth of 4, the two frequencies are 1 and 1 / sqrt(theta), and alpha multiplies theta by its square.
@pytest.mark.parametrize(
    ("rope", "prompt_length", "frequencies", "scale"),
    [
        ({"type": "RoPE"}, 1, [1, 0.1], 1),
        ({"type": "NTKRoPE", "rope_scaling": {"alpha": 5, "mscale": 2}}, 1, [1, 0.02], 1),
        ({"type": "YaRNRoPE", "rope_scaling": {"alpha": 5, "mscale": 2}}, 1, [1, 0.02], 2),
        (LONG, 32, [1, 0.05], 3**-0.5),
        (LONG, 33, [0.25, 0.01], 3**-0.5),
        (LONG | {"original_max_position_embeddings": 32768}, 33, [1, 0.05], 1),
    ],
)
def test_each_type_gives_the_angles_worked_out_on_paper(tmp_path, rope, prompt_length, frequencies, scale):
    (tmp_path / "model.json").write_text(
        json.dumps({"setting": {"rope": {"rope_head_dim": 4, "rope_theta": 100, **rope}}})
    )
    cos, sin = Rope(Description(tmp_path)).tables(range(40, 43), prompt_length)
    np.testing.assert_allclose(cos + 1j * sin, scale * np.exp(1j * np.outer([40, 41, 42], frequencies)), atol=1e-6)
