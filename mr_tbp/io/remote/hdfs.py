"""HDFS, through the `hadoop` command, which knows the cluster's settings and the user's tickets."""

import io
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.stores import BUFFER, File, Store, probe_in, root_of

# To close a file, a client often has to ask twice, and by default waits 0.4 s between. The waits double.
QUICK_CLOSE = {
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 15,
    "dfs.client.block.write.locateFollowingBlock.retries": 10,
}
_ARGUMENT_BYTES = 400_000  # Of one command. Linux allows 2 MB, and macOS 1.


def hadoop_command() -> str:
    home = os.environ.get("HADOOP_HOME")
    found = (home and shutil.which("hadoop", path=Path(home, "bin"))) or shutil.which("hadoop")
    if not found:
        raise InputError("there is no `hadoop` command; set HADOOP_HOME, or put it on the PATH")
    return str(Path(found).absolute())


def hadoop_user() -> str:
    """The user's name in Hadoop, which with Kerberos or HADOOP_USER_NAME is not the login."""
    command = [hadoop_command(), "org.apache.hadoop.security.UserGroupInformation"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=client_env())
    if not (found := re.search(r"^User: ([^/@\s]+)", done.stdout, re.MULTILINE)):
        raise InputError(f"Hadoop does not say who you are; give a --work-dir. {done.stderr[-500:]}")
    return found[1]


def client_env() -> dict[str, str]:
    """A client's JVM is too short-lived to gain from the optimising compiler."""
    options = f"-XX:TieredStopAtLevel=1 {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
    return os.environ | {"HADOOP_CLIENT_OPTS": options}


def hadoop_syntax(path: str) -> str | None:
    """The first character of this address that Hadoop or mrjob would read as syntax, if any."""
    found = re.search(r"[,#%*?\[\]{}\\:]|\$\w", "/".join(path.split("/")[3:]))
    return found[0] if found else None


def hadoop_literal(path: str) -> str:
    """The path with wildcards escaped, since Hadoop takes most paths as patterns."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


class Hdfs(Store):
    """Every call starts a JVM, which takes a second, so callers make few."""

    @contextmanager
    def _shell(self, *arguments: str, cwd: Path | None = None) -> Iterator[IO[bytes]]:
        settings = [f"-D{key}={value}" for key, value in QUICK_CLOSE.items()]
        with tempfile.TemporaryFile() as messages:
            shell = subprocess.Popen(
                [hadoop_command(), "fs", *settings, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=messages,
                bufsize=BUFFER,
                cwd=cwd,
                env=client_env(),
            )
            assert shell.stdout
            with shell:
                try:
                    yield shell.stdout
                    failed = not shell.stdout.read(1) and shell.wait()
                finally:
                    shell.kill()
            if failed:
                messages.seek(0)
                lines = messages.read().decode(errors="replace").splitlines() or ["no reason given"]
                reason = next(
                    (line for line in lines if line.lstrip("-").startswith(arguments[0][1:])), lines[-1]
                )
                if "No such file" in reason:
                    raise FileNotFoundError(reason)
                raise (InputError if "Permission denied" in reason else RunError)(f"hadoop fs -{reason}")

    def _run(self, *arguments: str, cwd: Path | None = None) -> list[str]:
        with self._shell(*arguments, cwd=cwd) as output:
            return output.read().decode().splitlines()

    def files(self, path: str) -> list[File]:
        try:
            lines = self._run("-ls", "-R", hadoop_literal(path))
        except FileNotFoundError:
            return []
        # Hadoop may spell the host otherwise than the user did.
        root = root_of(path)
        found = (re.match(r"-.*? (\d+) (\d{4}-\d\d-\d\d \d\d:\d\d) \w+://[^/]*(/.*)", line) for line in lines)
        return sorted(File(root + file[3], int(file[1]), file[2]) for file in found if file)

    def matching(self, pattern: str) -> list[File]:
        """As `Store.matching`, with times in milliseconds, since a listing's minutes miss a quick edit."""
        found, times = super().matching(pattern), []
        for some in _batches(found):
            times += self._run("-stat", "%Y", *(hadoop_literal(file.path) for file in some))
        return [file._replace(version=time) for file, time in zip(found, times, strict=True)]

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self._shell("-cat", hadoop_literal(path))

    def streams(self, files: Sequence[File]) -> Iterator[tuple[File, IO[bytes]]]:
        """One JVM prints thousands of files end to end, and their sizes tell them apart."""
        for some in _batches(files):
            with self._shell("-cat", *(hadoop_literal(file.path) for file in some)) as joined:
                lacking = 0
                for file in some:
                    part = _Stretch(joined, file.size)
                    with io.BufferedReader(part, BUFFER) as stream:
                        yield file, stream
                        while stream.read(BUFFER):
                            pass
                    lacking += part.left
                lacking += len(joined.read(1))
            if lacking:
                raise RunError(f"{some[0].path} or a file after it has changed since it was listed")

    def part_lines(self, folder: str) -> Iterator[bytes]:
        with self._shell("-cat", f"{hadoop_literal(folder)}/part-*") as stream:
            yield from stream

    def make_folder(self, folder: str) -> None:
        self._run("-mkdir", "-p", folder)

    def check_writable(self, folder: str) -> None:
        probe = probe_in(folder)
        self.make_folder(probe)
        self.remove([probe])

    def upload_into(self, sources: Sequence[Path], folder: str) -> None:
        if sources:
            self._put(sources, f"{folder}/", folder)

    def move_into(self, sources: Sequence[str], folder: str) -> None:
        if sources:
            self._run("-mv", *map(hadoop_literal, [*sources, folder]))

    def upload(self, source: Path, target: str) -> None:
        self._put([source], target, target.rpartition("/")[0])

    def _put(self, sources: Sequence[Path], target: str, folder: str) -> None:
        # By name only, since Hadoop would parse a local path as a URI.
        put = "-put", "-f", *(source.name for source in sources), hadoop_literal(target)
        try:
            self._run(*put, cwd=sources[0].parent)
        except FileNotFoundError:
            self.make_folder(folder)
            self._run(*put, cwd=sources[0].parent)

    def move(self, source: str, target: str) -> None:
        self._run("-mv", hadoop_literal(source), hadoop_literal(target))

    def remove(self, paths: Sequence[str]) -> None:
        if paths:
            self._run("-rm", "-r", "-f", "-skipTrash", *map(hadoop_literal, paths))


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    batch, size = list[File](), 0
    for file in files:
        batch.append(file)
        if (size := size + len(file.path.encode()) + 16) > _ARGUMENT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Stretch(io.RawIOBase):
    """The next `left` bytes of a stream."""

    def __init__(self, stream: Any, left: int) -> None:
        self._stream, self.left = stream, left

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(memoryview(buffer)[: self.left])
        self.left -= count
        return count
