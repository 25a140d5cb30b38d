"""--overwrite loses no earlier result and replaces nobody's file; an exit is no success."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest

from evoens import load
from evoens.storage.run_folder import OWN_FILES
from tests.support.commands import ROOT, TINY, contents, evoens, fails, succeeds

PLUGIN = """
import sys
from evoens.selection import NSGA2
from sklearn.linear_model import LogisticRegression

class FailsLater(NSGA2):
    def propose(self, generation):
        raise ValueError("no children")

def fails_on_networks(candidate):
    return 1 / (candidate.position == 0)

def leaves(*_):
    sys.exit(0)

class LeavesAtOnce(NSGA2):
    __init__ = leaves

class LeavesLater(NSGA2):
    propose = leaves

class Member(LogisticRegression):
    fit = leaves

member = Member()
"""
COMPARE = ["compare", "iris", "--algorithm", "nsga2", "--seeds", 2, *TINY]


class Killed(BaseException):
    """No handler sees it."""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    succeeds("fit", "iris", "--out", folder, *TINY)
    succeeds(*COMPARE, "--out", folder)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    return tmp_path / "plugin.py"


def overwrite(run, *options):
    return ["fit", "iris", "--seed", 1, "--out", run, "--overwrite", *TINY, *options]


def subfolders(run):
    return [path for path in run.iterdir() if path.is_dir()]


def failing_to_write(name, error):
    replace = Path.replace

    def failing(source, target):
        if target.name == name:
            raise error
        return replace(source, target)

    return patch.object(Path, "replace", failing)


def test_a_failure_before_any_checkpoint_leaves_no_trace(run, plugin, tmp_path):
    before, problem = contents(run), tmp_path / "p.toml"
    problem.write_text('data = "iris"\nextra_objectives = ["plugin.py:fails_on_networks"]\ncv = 2')
    options = ["--objective", f"{plugin}:fails_on_networks", "--out", run, "--overwrite"]
    fails(*overwrite(run, *options), saying="The earlier run stands.")
    fails("run", problem, "--out", run, "--overwrite", saying="The earlier run stands.")
    fails(*COMPARE, *options, saying="The earlier comparison stands.")
    assert contents(run) == before and not subfolders(run)


def test_a_late_failure_keeps_both_runs_and_the_earlier_one_extends(run, plugin):
    before = contents(run)
    options = ["--algorithm", f"{plugin}:FailsLater"]
    result = fails(*overwrite(run, *options), saying="no children")
    (aside,) = subfolders(run)
    assert str(aside) in result.err and "checkpoint.evoens" in contents(aside)
    assert contents(run) == before
    succeeds("resume", run, "--generations", 2)
    assert (load(run).random_state, load(run).n_generations_) == (0, 2)


def test_a_model_that_cannot_be_written_replaces_nothing_and_resumes(run):
    before = contents(run)
    with failing_to_write("model.evoens", OSError(errno.ENOSPC, "No space left on device")):
        fails(*overwrite(run), saying="No space left")
    assert contents(run) == before
    assert "after generation 1" in succeeds("resume", run).out
    assert load(run).random_state == 1 and not subfolders(run)


def test_a_kill_at_any_rename_leaves_a_model_and_a_run_that_resumes(finished, tmp_path):
    replace, fronts = os.replace, {0: contents(finished)["tradeoffs.csv"]}
    succeeds(*overwrite(tmp_path / "whole"))
    fronts[1] = contents(tmp_path / "whole")["tradeoffs.csv"]
    for fatal in count():
        run, renames = shutil.copytree(finished, tmp_path / str(fatal)), count()

        def dying(source, target, fatal=fatal, renames=renames):
            if next(renames) >= fatal:
                raise Killed
            replace(source, target)

        try:
            with patch("os.replace", dying):
                succeeds(*overwrite(run))
            break
        except Killed:
            load(run)
        succeeds("resume", run)
        seed = min(fatal, 1)  # the first rename is that of the new settings
        assert (load(run).random_state, contents(run)["tradeoffs.csv"]) == (seed, fronts[seed])
        assert f"seed {seed}; finished" in succeeds("show", run).out
    assert fatal > 8


def test_a_comparison_is_replaced_only_once_it_is_complete(run):
    before, again = contents(run), [*COMPARE, "--out", run, "--overwrite", "--algorithm", "rbf"]
    with failing_to_write("summary.csv", Killed), pytest.raises(Killed):
        evoens(*again)
    assert contents(run) == before
    succeeds(*again)
    changed = {name for name, content in contents(run).items() if before[name] != content}
    assert {"scores.csv", "summary.csv"} <= changed and not changed & set(OWN_FILES)
    assert not subfolders(run)


@pytest.mark.parametrize("name", [*OWN_FILES, ".lock", "scores.csv", "summary.csv", "fronts.png"])
def test_someones_own_file_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text('{"theme": "dark"}')
    command = ["fit", "iris"] if name in OWN_FILES else COMPARE
    for options in ([], ["--overwrite"]):
        fails(*command, "--out", tmp_path, *options, saying=f"{name}, which evoens did not write")
    for command in ("resume", "report"):
        fails(command, tmp_path, saying="not a run folder")
    assert contents(tmp_path) == {name: b'{"theme": "dark"}'}


@pytest.mark.parametrize("name", ["history.csv", "report.html"])  # changed, and added
def test_nor_is_one_inside_a_run(run, name):
    (run / name).write_text("mine")
    before = contents(run)
    for command in (overwrite(run), ["resume", run, "--generations", 2], ["report", run]):
        fails(*command, saying=f"{name}, which evoens did not write")
    assert contents(run) == before


def test_folders_without_digests_are_still_replaced(run, tmp_path):
    succeeds(*overwrite(shutil.copytree(ROOT / "tests/stored_run", tmp_path / "stored")))
    (run / ".evoens-comparison.json").unlink()
    succeeds(*COMPARE, "--out", run, "--overwrite")


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("--objective", "leaves"),
        ("--mutation", "leaves"),
        ("--algorithm", "LeavesLater"),
        ("--algorithm", "LeavesAtOnce"),
        ("--members", "member"),
    ],
)
def test_a_plugin_that_exits_is_an_error(run, plugin, option, name):
    before = contents(run)
    options = [option, f"{plugin}:{name}", "--objective", "n_features", "--generations", 5]
    for command in (overwrite(run), [*COMPARE, "--out", run, "--overwrite"]):
        fails(*command, *options, saying="plugin.py, line 14) called sys.exit(0)")
    assert contents(run) == before


@pytest.mark.parametrize(
    "line", ["raise SystemExit", "import argparse as a; a.ArgumentParser().exit()"]
)
def test_so_is_one_that_exits_on_import(plugin, line, tmp_path):
    plugin.write_text(line)
    options = ["--out", tmp_path / "run", "--metric", f"{plugin}:f"]
    fails("fit", "iris", *options, saying=f"({plugin}, line 1) called sys.exit")
