"""SageMaker Ground Truth: consolidation requests, or the worker-response files of a job."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import Cells, Rejected, Table
from mr_tbp.io.read.exports.answers import Answer, Reading, each_record, flatten, picked
from mr_tbp.io.read.formats.json_text import loads, scalar_text

_WITHIN_A_JOB = re.compile(r"annotations|worker-response|iteration-[0-9]+")


def answers(cells: Cells, table: Table, reading: Reading) -> Iterator[Answer | Rejected]:
    return each_record(
        cells, table, "Ground Truth", lambda line, record: _answers(line, record, table, reading)
    )


def _answers(line: int, record: dict[str, Any], table: Table, reading: Reading) -> Iterator[Answer]:
    options, about = reading.options, record.get("dataObject") or {}
    task: str | None
    if "answers" in record:
        if options.task or options.property:
            raise InputError(f"{table.name} has only answers, and no column for --task or --property")
        task, data = _object(Path(table.name).resolve(), reading.jobs)
        responses = [(answer, answer["answerContent"]) for answer in record["answers"]]
        reading.note(["the file's folder"], options.worker or "workerId")
    else:
        key = options.given("task") or ["datasetObjectId"]
        task = picked(key, record, about)
        data = {} if options.task else {name: str(value) for name, value in about.items() if value}
        responses = [(one, _content(one["annotationData"])) for one in record["annotations"]]
        reading.note(key, options.worker or "workerId")
    for response, content in responses or [({}, {})]:
        fields = {
            name or "content": labels
            for name, labels in flatten("", content, {}).items()
            if "inputImageProperties" not in name
        }
        worker = picked([options.worker or "workerId"], response) if response else None
        part = picked(options.given("property"), about, record)
        yield Answer(line, scalar_text(task), worker, fields, property=part, origin=table.name, data=data)


def _object(path: Path, jobs: dict[Path, str]) -> tuple[str, dict[str, str]]:
    """Only the folder tells the object's number, and each job counts from 0."""
    if not path.parent.name.isdigit():  # Files taken out of their folders must not become one task.
        return f"{path.parent.name}/{path.stem}", {}
    job = next(folder for folder in path.parents[1:] if not _WITHIN_A_JOB.fullmatch(folder.name))
    if job not in jobs:
        jobs[job] = str(job) if job.name in jobs.values() else job.name
    return path.parent.name, {"job and folder": f"{jobs[job]}/{path.parent.name}"}


def _content(annotation: dict[str, Any]) -> Any:
    content = annotation.get("content")
    if not content and annotation.get("s3Uri"):
        raise ValueError(
            "the answer is not in this file, but at its annotationData.s3Uri; "
            "give the job's worker-response folder"
        )
    try:
        return loads(content) if isinstance(content, str) else annotation["content"]
    except ValueError as error:
        raise ValueError(f"in annotationData.content, {error}") from None
