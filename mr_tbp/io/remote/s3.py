"""S3, through boto3."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, ClassVar

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from mr_tbp.errors import InputError, RunError
from mr_tbp.io.remote.stores import BUFFER, Disk, File, Store, probe_in, root_of

_TRANSFERS = 8


@contextmanager
def aws_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, Boto3Error) as error:
        # boto3's transfers wrap the refusal in an error of their own.
        answer = getattr(error, "response", None) or getattr(error.__context__, "response", None) or {}
        refused = 400 <= answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) < 500
        mistake = refused or isinstance(error, NoCredentialsError | ParamValidationError)
        raise (InputError if mistake else RunError)(f"{subject}: {error}") from error


def default_region() -> str | None:
    """AWS's command and its other libraries read AWS_REGION first, but boto3 does not."""
    return os.environ.get("AWS_REGION") or boto3.Session().region_name


def _each(function: Callable[[Any], Any], items: Iterable[Any]) -> None:
    pool = ThreadPoolExecutor(_TRANSFERS)
    try:
        list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


class S3(Store):
    region: ClassVar[str | None] = None  # That of a run on EMR, whose settings may name one.

    @cached_property
    def _client(self) -> Any:
        return boto3.Session().client("s3", self.region or default_region())

    @staticmethod
    def _place(path: str) -> dict[str, str]:
        bucket, _, key = path.partition("://")[2].partition("/")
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
            File(f"{root_of(path)}/{item['Key']}", item["Size"], item["ETag"])
            for item in self._objects(path)
            if not item["Key"].endswith(("/", "_$folder$"))  # The marks that stand for folders.
        ]

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with aws_errors(path), closing(self._client.get_object(**self._place(path))["Body"]) as body:
            yield BufferedReader(body, BUFFER)

    def download_all(self, files: Sequence[File], place: Callable[[str], Path]) -> None:
        _ = self._client  # Made once, before the threads share it.
        _each(lambda file: self.download(file.path, place(file.path)), files)

    def make_folder(self, folder: str) -> None:
        """S3 has no folders, and a bucket is never made. So this only proves the right to write."""
        self.check_writable(folder)

    def check_writable(self, folder: str) -> None:
        probe = self._place(probe_in(folder))
        with aws_errors(f"cannot write to {folder}"):
            self._client.put_object(**probe, Body=b"")
            self._client.delete_object(**probe)

    def upload(self, source: Path, target: str) -> None:
        client, skip = self._client, len(str(source))
        with aws_errors(target):
            _each(
                lambda file: client.upload_file(file.path, **self._place(target + file.path[skip:])),
                Disk().files(str(source)),
            )

    def move(self, source: str, target: str) -> None:
        def copy(file: File) -> None:
            self._client.copy(self._place(file.path), **self._place(target + file.path[len(source) :]))

        with aws_errors(target):
            _each(copy, self.files(source))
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
