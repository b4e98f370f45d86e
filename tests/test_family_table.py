"""docs/families.md is current, and leaves nothing out."""

import importlib
import pkgutil

from ncnnpy import catalog
from ncnnpy.settings.card import about
from ncnnpy.tasks.detection import heads
from ncnnpy.tasks.detection.heads.head import Habits
from tools.family_samples import FACES, OBJECTS
from tools.family_table import PAGE, page


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m tools.family_table`"


def test_each_head_and_its_habits_have_a_row():
    modules = [importlib.import_module(x.name) for x in pkgutil.iter_modules(heads.__path__, f"{heads.__name__}.")]
    habits = {value for module in modules for value in vars(module).values() if isinstance(value, Habits)}
    assert habits - {x for row in OBJECTS + FACES for x in row.habits} == set(), "add it in tools/family_samples.py"
    assert sorted(row.head.value for row in OBJECTS + FACES) == sorted(name.value for name in heads.HEAD_NAMES)


def test_each_card_with_a_fingerprint_is_in_one_row():
    text = PAGE.read_text(encoding="utf-8")
    cards = [card for card in catalog.CARDS.glob("*.toml") if "fingerprints" in about(card)]
    assert cards
    assert [card.name for card in cards if text.count(f"/{card.name})") != 1] == []
