"""The kernels' cache, on a copy of their package that holds two toy kernels."""

import os
import shutil
import subprocess
import sys

import pytest

from evoens import kernels

CALLEE = "from toy import inner_kernel\n@inner_kernel\ndef callee():\n    return {}\n"
CALLER = """
from toy import kernel
from toy.more.callee import callee
@kernel
def caller():
    return callee()
"""


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy/more").mkdir(parents=True)
    shutil.copy(kernels.__file__, tmp_path / "toy")
    (tmp_path / "toy/caller.py").write_text(CALLER)
    (tmp_path / "toy/more/callee.py").write_text(CALLEE.format(1))
    return tmp_path / "toy"


def answer_and_cache_hits(toy, first=""):
    code = f"{first}\nfrom toy.caller import caller as f; print(f(), len(f.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", code], cwd=toy.parent, env=environment
    )
    return tuple(map(int, printed.split()))


def test_a_change_to_any_kernel_file_compiles_its_callers_again(toy):
    assert answer_and_cache_hits(toy) == (1, 0)
    (toy / "more/callee.py").write_text(CALLEE.format(2))
    assert answer_and_cache_hits(toy) == (2, 0)
    assert answer_and_cache_hits(toy) == (2, 1)


def test_kernels_need_no_writable_folder_and_read_a_cache_that_is_there(toy):
    read_only = """
import numba, os, tempfile
def refuse(*arguments, **options):
    raise OSError(30, "Read-only file system")
os.makedirs = os.replace = tempfile.TemporaryFile = refuse
"""
    assert answer_and_cache_hits(toy, read_only) == (1, 0)
    assert answer_and_cache_hits(toy) == (1, 0)
    assert answer_and_cache_hits(toy, read_only) == (1, 1)
