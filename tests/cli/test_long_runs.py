import errno
import json
import os
import shutil
import signal
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from evoens import load
from evoens.cli.watching import Checkpoints
from evoens.data.tables import read_table
from evoens.selection import SCHEMES
from evoens.storage.run_folder import RunFolder
from tests.support.commands import ROOT, TINY, contents, customers, fails, python, saved, succeeds

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture
def table(tmp_path):
    return saved(customers(80), tmp_path / "customers.csv")


def fit(table, run, *options):
    return ["fit", table, "--target", "bought", "--out", run, *TINY, *options]


def assert_same_model(first, second):
    first, second, new = load(first), load(second), customers(20, seed=1)
    pd.testing.assert_frame_equal(first.tradeoffs_, second.tradeoffs_, check_exact=True)
    pd.testing.assert_frame_equal(first.trace_, second.trace_, check_exact=True)
    np.testing.assert_array_equal(first.predict_proba(new), second.predict_proba(new))


def wait_for(path, process):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


@posix_only
@pytest.mark.parametrize("algorithm", ["nsga2", "moead", "cnne"])
def test_a_killed_run_resumes_to_the_unbroken_runs_model(algorithm, table, tmp_path):
    options = ["--algorithm", algorithm, "--generations", 5]
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    succeeds(*fit(table, whole, *options))
    seconds = load(whole).history_["seconds"].iloc[-1]
    with python("-m", "evoens", *fit(table, killed, *options)) as process:
        wait_for(killed / "settings.json", process)
        time.sleep(np.random.default_rng(list(algorithm.encode())).uniform(0, seconds))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming" in succeeds("resume", killed).out
    assert_same_model(whole, killed)
    assert not list(killed.glob(".*.tmp"))


@pytest.mark.parametrize("algorithm", SCHEMES)
def test_every_scheme_goes_on_from_its_checkpoint(algorithm, table, tmp_path):
    whole, run = tmp_path / "whole", tmp_path / "run"
    succeeds(*fit(table, whole, "--algorithm", algorithm, "--generations", 3))
    succeeds(*fit(table, run, "--algorithm", algorithm))
    succeeds("resume", run, "--generations", 3)
    assert_same_model(whole, run)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_its_best_model_saved(number, table, tmp_path):
    run = tmp_path / "run"
    with python("-m", "evoens", *fit(table, run, "--generations", 100_000)) as process:
        try:
            wait_for(run / "checkpoint.evoens", process)
            fails("resume", run, saying="Another evoens process")
            fails(*fit(table, run, "--overwrite"), saying="Another evoens process")
            process.send_signal(number)
            process.send_signal(number)  # as launchers do
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert "evoens resume" in err
    assert "Traceback" not in err
    assert len(succeeds("predict", run, table).out.splitlines()) == 81

    if number == signal.SIGTERM:
        with patch("evoens.report.write_figures"):
            succeeds("report", run)
        page = (run / "report.html").read_text("utf-8")
        assert "16 rows were held out, but are not scored" in page and "run is unfinished" in page
    else:
        succeeds("report", run, "--table", table)
        assert "16 held-out rows" in succeeds("show", run).out
    total = load(run).n_generations_ + 1
    succeeds("resume", run, "--generations", total)
    succeeds(*fit(table, tmp_path / "whole", "--generations", total))
    assert_same_model(run, tmp_path / "whole")


def test_a_run_extends_from_its_checkpoint_or_from_its_settings_alone(table, tmp_path):
    run, whole = tmp_path / "run", tmp_path / "whole"
    succeeds(*fit(table, whole, "--generations", 3))
    succeeds(*fit(table, run))
    before = contents(run)
    assert "is finished" in succeeds("resume", run).out
    fails("resume", run, "--generations", 0, saying="at generation 1 already")
    assert contents(run) == before
    assert "after generation 1" in succeeds("resume", run, "--generations", 3).out
    assert_same_model(run, whole)
    for name in set(contents(run)) - {"settings.json"}:
        (run / name).unlink()
    fails("predict", run, table, saying="no model yet")
    assert "from its start" in succeeds("resume", run).out
    assert_same_model(run, whole)


def test_a_resumed_run_gets_the_time_that_is_left(table, tmp_path):
    succeeds(*fit(table, tmp_path))
    used = load(tmp_path).history_["seconds"].iloc[-1]
    fails("resume", tmp_path, "--time-limit", used / 2, saying="counts all its time")
    succeeds("resume", tmp_path, "--time-limit", used + 0.7)
    assert load(tmp_path).time_limit == pytest.approx(0.7)
    assert RunFolder(tmp_path).read_record().settings["time_limit"] == used + 0.7


def test_resume_says_what_changed(table, tmp_path):
    run, frame = tmp_path / "run", customers(80)
    succeeds(*fit(table, run))
    before, resume = contents(run), ["resume", run, "--generations", 2]
    saved(frame[:-1], table)
    fails(*resume, saying="it had 80 rows and now has 79")
    saved(frame.assign(age=frame["age"] + (frame.index == 5)), table)
    fails(*resume, saying="differs in the column 'age'")
    table.unlink()
    fails(*resume, saying="--table")
    assert contents(run) == before

    moved, record = saved(frame, tmp_path / "moved.csv"), json.loads(before["settings.json"])
    record["settings"]["algorithm"] = "moead"
    (run / "settings.json").write_text(json.dumps(record))
    fails(*resume, "--table", moved, saying="algorithm was nsga2, now moead")
    (run / "settings.json").write_bytes(before["settings.json"])
    succeeds(*resume, "--table", moved)
    assert load(run).n_generations_ == 2


def test_plugin_files_run_only_when_the_user_names_them(table, tmp_path):
    run, files = tmp_path / "run", shutil.copytree(ROOT / "operators", tmp_path / "plugins")
    options = [
        *("--objective", f"{files}/objective.py:worst_class_error"),
        *("--algorithm", f"{files}/scheme.py:Ageing"),
        *("--mutation", f"{files}/mutation.py:shrink_and_perturb"),
        *("--members", "mlp", "--population", 12),  # enough children that it applies to
    ]
    succeeds(*fit(table, run, *options))
    succeeds(*fit(table, tmp_path / "whole", *options, "--generations", 2))
    assert load(run).history_["made_shrink_and_perturb"].sum() > 0

    resume = ["resume", run, "--generations", 2]
    with patch("evoens.cli.plugins._imported", side_effect=AssertionError):
        succeeds("show", run)
        succeeds("predict", run, table)
        fails(*resume, saying="name it again: --plugin")
    named = [f"--plugin={files}/{name}.py" for name in ("objective", "scheme", "mutation")]
    source = (files / "scheme.py").read_text()
    (files / "scheme.py").write_text(source + "\nraise SystemExit(7)\n")
    fails(*resume, *named, saying="scheme.py has changed")
    (files / "scheme.py").write_text(source)
    succeeds(*resume, *named)
    assert_same_model(run, tmp_path / "whole")


def test_a_full_disk_leaves_the_last_checkpoint_and_model(table, tmp_path):
    run = tmp_path / "run"
    succeeds(*fit(table, run))
    before = contents(run)
    full = OSError(errno.ENOSPC, "No space left on device")
    with patch("os.fsync", side_effect=[None, *[full] * 10]):  # the settings still fit
        result = fails("resume", run, "--generations", 3, saying="No space left")
    assert result.err.count("could not write a checkpoint") == 1
    assert contents(run) | {"settings.json": b""} == before | {"settings.json": b""}
    succeeds("resume", run)
    assert load(run).n_generations_ == 3


@pytest.mark.parametrize("cost", [0.001, 0.05, 2.0])
def test_checkpoints_take_under_three_per_cent(cost):
    now, written = [0.0], []

    def save(state):
        now[0] += cost
        written.append(state)

    checkpoints = Checkpoints(save, lambda: now[0])
    for generation in range(5000):
        now[0] += 0.1
        checkpoints.offer(generation)
    checkpoints.flush()
    assert 0.009 < len(written) * cost / now[0] < 0.03
    assert (written[0], written[-1]) == (0, 4999)


def test_a_run_that_took_times_for_labels_goes_on_with_labels(tmp_path):
    """As runs of version 0.2.0 did, without being told to."""
    days = [f"2024010{1 + row % 4}T120000" for row in range(80)]
    frame = customers(80).assign(day=days, wait=[f"{row % 3}:30:00" for row in range(80)])
    table, run = saved(frame, tmp_path / "table.csv"), tmp_path / "run"
    assert read_table(table).frame["day"][1] == pd.Timestamp("2024-01-02 12:00")
    succeeds(*fit(table, run), "--categories", "day", "--categories", "wait")
    record = json.loads((run / "settings.json").read_text())
    record["settings"]["categories"] = None
    (run / "settings.json").write_text(json.dumps(record))
    succeeds("resume", run, "--generations", 2)
    assert load(run).n_generations_ == 2
