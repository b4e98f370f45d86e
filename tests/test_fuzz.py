"""A short run of tools/fuzz.py, in a process of its own because of its caps."""

import sys

from tests.gpu.child import output_of
from tools import fuzz


def short_run():
    sys.stdout.write(repr(sorted(fuzz.fuzz(range(1500)))))


def test_damaged_files_give_results_or_errors():
    both = sorted({(kind.__name__, outcome) for kind in fuzz.KINDS for outcome in ("accepted", "refused")})
    assert output_of(short_run, OPENBLAS_NUM_THREADS="1") == repr(both)
