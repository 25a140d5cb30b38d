"""A folder that a command writes to: one writer, no stranger's file replaced, no result lost."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from secrets import token_hex
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from evoens.files import replacing


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_json(path: Path, values: dict[str, Any]) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(values, indent=1).encode() + b"\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not an evoens file ({error}).") from error


class OutputFolder:
    """Anyone may read. Write only inside `locked()` or `claimed()`, and only to `working`.

    Work that is to replace earlier work grows in a subfolder until its `result` is written.
    """

    kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    first: ClassVar[str]  # the file whose contents show that evoens began this folder
    progress: ClassVar[str]  # the file that makes unfinished work worth keeping
    result: ClassVar[str]
    editable: ClassVar[tuple[str, ...]] = ()  # evoens's own, whatever they hold by now

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = self.working = Path(path)
        self.replacement = self.path / f".evoens-next-{self.kind}"
        self._digests, self._lock = self.path / f".evoens-{self.kind}.json", self.path / ".lock"
        self._unsealed = False

    def _is_begun_by_evoens(self) -> bool:
        raise NotImplementedError

    def own_files(self) -> list[Path]:
        return [self.path / name for name in self.names if os.path.lexists(self.path / name)]

    def check_free(self, overwrite: bool, table: Path) -> None:
        """Refuse to replace anything unasked, and ever to replace the `table` being read."""
        if table.exists() and any(map(table.samefile, filter(Path.exists, self.own_files()))):
            raise FileExistsError(f"Writing to {self.path} would replace {table}. Change --out.")
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. A {self.kind} needs a folder.")
        self._refuse_strangers()
        if not overwrite and self.own_files():
            raise FileExistsError(
                f"{self.path} already holds a {self.kind}. "
                "Choose another --out, or add --overwrite."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps out a second writer. The system lifts the lock when its holder dies."""
        self._refuse_strangers()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self._lock).acquire(blocking=False)
        except Timeout:
            raise BlockingIOError(f"Another evoens process is writing to {self.path}.") from None
        with held:
            try:
                for name in (*self.names, self._digests.name):  # what a killed writer left
                    for draft in self.path.glob(f".{name}.{'[0-9a-f]' * 8}.tmp"):
                        draft.unlink()
                if (self.replacement / self.result).exists():
                    self._take_over()
                yield
            finally:
                self._seal()

    @contextmanager
    def claimed(self, overwrite: bool, table: Path) -> Iterator[None]:
        """The lock, for new work."""
        with self.locked():
            self.check_free(overwrite, table)
            if self.replacement.exists():
                shutil.rmtree(self.replacement)
            if self.own_files():
                self.replacement.mkdir()
                self.working = self.replacement
            else:
                self._unseal()
            try:
                yield
            except Exception as error:
                if self.working != self.path and not (self.working / self.result).exists():
                    error.add_note(f"The earlier {self.kind} stands.{self._give_up(error)}")
                raise

    def publish(self) -> None:
        """Call this once `working` has its result."""
        if self.working != self.path:
            self._take_over()

    def _give_up(self, error: Exception) -> str:
        if not (self.replacement / self.progress).exists():
            shutil.rmtree(self.replacement)
            return ""
        # A disk or a cluster may recover. Any other failure would block every later `resume`.
        aside = self.path / f"failed-{token_hex(4)}"
        kept = self.replacement if isinstance(error, OSError) else self.replacement.rename(aside)
        return f" The new one, as far as it got, is in {kept}."

    def _take_over(self) -> None:
        """The result moves last, so the next writer can finish what a kill cut short."""
        self._unseal()
        if (self.replacement / self.first).exists():
            for path in self.own_files():
                if path.name not in (self.first, self.result):
                    path.unlink()
        for name in sorted(self.names, key=lambda name: (name != self.first, name == self.result)):
            if (self.replacement / name).exists():
                (self.replacement / name).replace(self.path / name)
        shutil.rmtree(self.replacement)
        self.working = self.path

    def _refuse_strangers(self) -> None:
        """Without digests, as after a kill, a folder that evoens began holds its files only."""
        digests = read_json(self._digests) if self._digests.exists() else None

        def is_own(path: Path) -> bool:
            if digests is None or path.name in self.editable:
                return (self.path / self.first).is_file() and self._is_begun_by_evoens()
            return digests.get(path.name) == file_digest(path)

        found = [path for path in self.own_files() if not (path.is_file() and is_own(path))]
        if self._lock.exists() and self._lock.stat().st_size:  # locking may empty it
            found.append(self._lock)
        if found:
            raise FileExistsError(
                f"{self.path} holds {', '.join(path.name for path in found)}, which evoens did "
                f"not write there as part of a {self.kind}, or which changed since. Not even "
                "--overwrite replaces such a file: move it away, or use another folder."
            )

    def _unseal(self) -> None:
        """Comes before any change to a file that has a digest."""
        self._refuse_strangers()
        self._digests.unlink(missing_ok=True)
        self._unsealed = True

    def _seal(self) -> None:
        """Note which files evoens has written, so that others can be told from them."""
        if self._unsealed:
            files = [path for path in self.own_files() if path.name not in self.editable]
            with suppress(OSError):  # the work itself is safe
                write_json(self._digests, {path.name: file_digest(path) for path in files})
        self._unsealed = False
