"""Every later version must open tests/stored_run, and predict what the first one did.

It came from `evoens fit iris --population 4 --generations 1 --cv 2 --holdout 0.1`, without the
pictures and the checkpoint, and expected.csv from `evoens predict --proba` on flowers.csv.
"""

import io
import shutil

import pandas as pd
from cli_support import ROOT, succeeds

STORED = ROOT / "tests" / "stored_run"


def test_a_run_of_the_first_format_still_opens(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    written = succeeds("predict", run, run / "flowers.csv", "--proba").out
    expected = pd.read_csv(run / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(written)), expected, atol=1e-5)
    assert "Scores on 15 held-out rows" in succeeds("show", run).out
