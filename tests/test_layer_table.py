"""docs/layers.md says what the layers declare."""

from ncnnpy.layers.base import REGISTRY
from tools.layer_samples import SAMPLES
from tools.layer_table import PAGE, page


def test_the_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m tools.layer_table`"


def test_every_layer_says_what_it_computes():
    assert [name for name, kind in REGISTRY.items() if not kind.__doc__] == []


def test_every_sample_is_of_a_layer():
    assert SAMPLES.keys() <= REGISTRY.keys()
