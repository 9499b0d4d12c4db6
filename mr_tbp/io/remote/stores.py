"""Files on this machine, on S3 (through boto3) and on HDFS (through the `hadoop` command), alike."""

import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, NamedTuple

from mr_tbp.errors import InputError, RunError

_BUFFER = 1 << 20


class File(NamedTuple):
    path: str
    size: int
    version: str  # Changes when the file is written again.


def is_remote(path: object) -> bool:
    return isinstance(path, str) and path.startswith(("s3://", "hdfs://"))


def store_for(path: str) -> "Store":
    return (S3 if path.startswith("s3://") else Hdfs if is_remote(path) else Disk)()


class Store(ABC):
    """Paths are literal text: no character in them is a pattern."""

    @abstractmethod
    def files(self, path: str) -> list[File]:
        """The file itself, or all those below the folder, by name. None if it does not exist."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """To read. Leaving early stops the transfer."""

    @abstractmethod
    def make_folder(self, folder: str) -> None: ...

    @abstractmethod
    def upload(self, source: Path, target: str) -> None:
        """A file, or a folder that `target` is not yet. No file is ever seen half written."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """A file or a folder, to where nothing is."""

    @abstractmethod
    def remove(self, paths: Sequence[str]) -> None:
        """Files or whole folders, if they exist."""

    def part_lines(self, folder: str) -> Iterator[bytes]:
        """Of a job's output."""
        for file in self.files(folder):
            if file.path.startswith(f"{folder}/part-"):
                with self.open(file.path) as stream:
                    yield from stream

    def download(self, path: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.open(path) as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy, _BUFFER)

    def matching(self, pattern: str) -> list[File]:
        """The data files that a user's file, folder or glob names. `_SUCCESS` and the like are not."""
        base = pattern.rstrip("/")
        found = self.files(base)
        if not found and (wild := re.search(r"[*?[]", base)):
            wanted, base = base.split("/"), base[: wild.start()].rpartition("/")[0]
            found = [
                file
                for file in self.files(base)
                if len(parts := file.path.split("/")) >= len(wanted) and all(map(fnmatchcase, parts, wanted))
            ]
        found = [file for file in found if not re.search(r"/[._]", file.path[len(base) :])]
        if not found:
            raise InputError(f"{pattern} does not exist, or holds no file")
        return found


class Disk(Store):
    def files(self, path: str) -> list[File]:
        found = [
            (file, file.stat()) for file in sorted([Path(path), *Path(path).rglob("*")]) if file.is_file()
        ]
        return [File(str(file), status.st_size, str(status.st_mtime_ns)) for file, status in found]

    def open(self, path: str) -> IO[bytes]:
        return Path(path).open("rb", _BUFFER)

    def make_folder(self, folder: str) -> None:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)

    def upload(self, source: Path, target: str) -> None:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, f"{target}.draft")
        self.move(f"{target}.draft", target)

    def move(self, source: str, target: str) -> None:
        Path(source).replace(target)

    def remove(self, paths: Sequence[str]) -> None:
        for path in map(Path, paths):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)


@contextmanager
def aws_errors(subject: str) -> Iterator[None]:
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    try:
        yield
    except (BotoCoreError, ClientError, Boto3Error) as error:
        # boto3's transfers wrap the refusal in an error of their own.
        answer = getattr(error, "response", None) or getattr(error.__context__, "response", None) or {}
        refused = 400 <= answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) < 500
        mistake = refused or isinstance(error, NoCredentialsError | ParamValidationError)
        raise (InputError if mistake else RunError)(f"{subject}: {error}") from error


class S3(Store):
    @cached_property
    def _client(self) -> Any:
        import boto3

        return boto3.Session().client("s3")

    @staticmethod
    def _place(path: str) -> dict[str, str]:
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return {"Bucket": bucket, "Key": key}

    def _objects(self, path: str) -> list[dict[str, Any]]:
        bucket, key = self._place(path).values()
        with aws_errors(path):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
            items = [item for page in pages for item in page.get("Contents", ())]
        # The prefix `claims` also finds `claims-old`.
        return [item for item in items if not key or f"{item['Key']}/".startswith(f"{key}/")]

    def files(self, path: str) -> list[File]:
        return [
            File(f"s3://{self._place(path)['Bucket']}/{item['Key']}", item["Size"], item["ETag"])
            for item in self._objects(path)
            if not item["Key"].endswith(("/", "_$folder$"))  # The marks that stand for folders.
        ]

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with aws_errors(path), closing(self._client.get_object(**self._place(path))["Body"]) as body:
            yield BufferedReader(body, _BUFFER)

    def make_folder(self, folder: str) -> None:
        """S3 has no folders, and a bucket is never made."""

    def upload(self, source: Path, target: str) -> None:
        for file in Disk().files(str(source)):
            with aws_errors(target):
                self._client.upload_file(file.path, **self._place(target + file.path[len(str(source)) :]))

    def move(self, source: str, target: str) -> None:
        for file in self.files(source):
            with aws_errors(target):
                self._client.copy(self._place(file.path), **self._place(target + file.path[len(source) :]))
        self.remove([source])

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            keys = [{"Key": item["Key"]} for item in self._objects(path)]
            for start in range(0, len(keys), 1000):
                with aws_errors(path):
                    answer = self._client.delete_objects(
                        Bucket=self._place(path)["Bucket"], Delete={"Objects": keys[start : start + 1000]}
                    )
                for error in answer.get("Errors", ()):
                    raise RunError(f"could not remove {error['Key']} from {path}: {error['Message']}")


def hadoop_command() -> str:
    home = os.environ.get("HADOOP_HOME")
    found = (home and shutil.which("hadoop", path=Path(home, "bin"))) or shutil.which("hadoop")
    if not found:
        raise InputError("there is no `hadoop` command; set HADOOP_HOME, or put it on the PATH")
    return str(Path(found).absolute())


def hadoop_syntax(path: str) -> str | None:
    """What a job's settings, or mrjob, would not take as text in this address."""
    found = re.search(r"[,#%*?\[\]{}\\:]|\$\w", "/".join(path.split("/")[3:]))
    return found[0] if found else None


def hadoop_literal(path: str) -> str:
    """Hadoop takes most paths as patterns."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


class Hdfs(Store):
    """Every call starts a JVM, which takes a second, so callers make few."""

    @contextmanager
    def _shell(self, *arguments: str, cwd: Path | None = None) -> Iterator[IO[bytes]]:
        # These JVMs are too short-lived to gain from the optimising compiler.
        options = f"-XX:TieredStopAtLevel=1 {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
        with tempfile.TemporaryFile() as messages:
            shell = subprocess.Popen(
                [hadoop_command(), "fs", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=messages,
                bufsize=_BUFFER,
                cwd=cwd,
                env=os.environ | {"HADOOP_CLIENT_OPTS": options},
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
        root = "/".join(path.split("/")[:3])
        found = (re.match(r"-.*? (\d+) (\d{4}-\d\d-\d\d \d\d:\d\d) \w+://[^/]*(/.*)", line) for line in lines)
        return sorted(File(root + file[3], int(file[1]), file[2]) for file in found if file)

    def matching(self, pattern: str) -> list[File]:
        """With times to the millisecond, as a listing's minutes would miss a quick correction."""
        found, times = super().matching(pattern), []
        for start in range(0, len(found), 500):
            times += self._run(
                "-stat", "%Y", *(hadoop_literal(file.path) for file in found[start : start + 500])
            )
        return [file._replace(version=time) for file, time in zip(found, times, strict=True)]

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self._shell("-cat", hadoop_literal(path))

    def part_lines(self, folder: str) -> Iterator[bytes]:
        with self._shell("-cat", f"{hadoop_literal(folder)}/part-*") as stream:
            yield from stream

    def make_folder(self, folder: str) -> None:
        self._run("-mkdir", "-p", folder)

    def upload(self, source: Path, target: str) -> None:
        # By name only, since Hadoop would parse the local path as a URI.
        put = "-put", "-f", source.name, hadoop_literal(target)
        try:
            self._run(*put, cwd=source.parent)
        except FileNotFoundError:
            self.make_folder(target.rpartition("/")[0])
            self._run(*put, cwd=source.parent)

    def move(self, source: str, target: str) -> None:
        self._run("-mv", hadoop_literal(source), hadoop_literal(target))

    def remove(self, paths: Sequence[str]) -> None:
        self._run("-rm", "-r", "-f", "-skipTrash", *map(hadoop_literal, paths))
