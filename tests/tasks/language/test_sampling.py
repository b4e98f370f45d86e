import numpy as np
import pytest

from ncnnpy import InputError
from ncnnpy.tasks.language.sampling import Sampler

CHANCES = np.array([0.1, 0.4, 0.2, 0.3])


@pytest.mark.parametrize(
    ("how", "odds"),
    [
        ({"temperature": 1}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1, "top_k": 2}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_k": 9, "top_p": 0.75}, [0, 4, 2, 3]),
        ({"temperature": 1, "top_k": 3, "top_p": 0.75}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_p": 0}, [0, 1, 0, 0]),
    ],
)
def test_tokens_come_as_often_as_their_chances_say(how, odds):
    sampler = Sampler(seed=0, **how)
    shares = np.bincount([sampler.choose(np.log(CHANCES)) for _ in range(4000)], minlength=4) / 4000
    np.testing.assert_allclose(shares, np.divide(odds, sum(odds)), atol=0.025)
    assert list(shares > 0) == list(map(bool, odds))


@pytest.mark.parametrize("logits", [[4.0, 3.0, 1.0], [-3.0, -4.0, -7.0]])
def test_the_penalty_lowers_a_chosen_token_once_whatever_its_sign(logits):
    sampler = Sampler(0, 0, repetition_penalty=2)
    assert [sampler.choose(np.array(logits, np.float32)) for _ in range(4)] == [0, 1, 0, 0]


@pytest.mark.parametrize("how", [{"top_k": 1.5}, {"top_p": 2}, {"seed": -1}, {"repetition_penalty": "1"}])
def test_a_setting_out_of_range_is_named(how):
    with pytest.raises(InputError, match=f"{next(iter(how))} must be"):
        Sampler(**{"temperature": 1, "seed": 0, **how})
