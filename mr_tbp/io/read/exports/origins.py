"""Exports from several installs, projects or jobs, each of which numbers its own tasks and users."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mr_tbp.io.read.cells import Table
from mr_tbp.io.read.exports.answers import Answer, Reading
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.io.read.unnest import JOINT
from mr_tbp.io.read.workers import file_workers

Held = list[tuple[Answer, Table]]

# Label Studio puts this before the name of each file that is uploaded to it.
_UPLOAD = re.compile(r"^(?:(?:.*/)?upload/(?:[0-9]+/)?)?[0-9a-f]{8}-(?=[^/]+\.\w+$)")
_MANY = 0.1  # Of the tasks. Fewer may be alike by chance.
_log = logging.getLogger("mr_tbp")


def reconciled(held: Held, reading: Reading) -> Iterator[tuple[Table, list[Answer]]]:
    """By table, with one name for each task and each worker, and the last version of each annotation."""
    answers = _one_name_per_task([answer for answer, _ in held], reading)
    if not reading.options.worker and not reading.options.worker_per:
        answers = _one_name_per_worker(answers, reading)
    latest: dict[object, tuple[Answer, Table]] = {}
    for place, (answer, (_, table)) in enumerate(zip(answers, held, strict=True)):
        key = place if answer.identity is None else (answer.task, answer.worker, answer.identity)
        if key not in latest or answer.updated > latest[key][0].updated:
            latest[key] = answer, table
    reading.dropped["repeated annotation"] += len(held) - len(latest)
    by_table: dict[str, tuple[Table, list[Answer]]] = {}
    for answer, table in latest.values():
        by_table.setdefault(table.name, (table, []))[1].append(answer)
    return iter(by_table.values())


def _grouped(pairs: Iterable[tuple[object, object]]) -> list[set[object]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return list(groups.values())


def _one_name_per_task(answers: list[Answer], reading: Reading) -> list[Answer]:
    """Name tasks by their data if one id has different data, or much of the data has several ids."""
    described = [answer for answer in answers if answer.data]
    key_sets = {frozenset(answer.data) for answer in described}
    keys = sorted(frozenset.intersection(*key_sets)) if described else []
    first: dict[str | None, Answer] = {}
    one_origin = len({(answer.origin, answer.project) for answer in described}) == 1
    if not keys or (one_origin and all(first.setdefault(a.task, a).data == a.data for a in described)):
        return answers

    def tells_apart(name: Callable[[Answer], str]) -> bool:
        return all(
            len(ids) == 1 for ids in _grouped(((a.origin, a.project, name(a)), a.task) for a in described)
        )

    telling = [key for key in keys if tells_apart(lambda answer: _UPLOAD.sub("", answer.data[key]))]  # noqa: B023
    names = [
        JOINT.join(
            _UPLOAD.sub("", answer.data[key]) if telling else answer.data[key] for key in telling or keys
        )
        for answer in described
    ]
    pairs = list(zip(names, described, strict=True))
    clash = any(len(data) > 1 for data in _grouped((answer.task, name) for name, answer in pairs))
    ids = _grouped((name, answer.task) for name, answer in pairs)
    if not clash and not (telling and sum(len(some) > 1 for some in ids) > _MANY * len(ids)):
        return answers
    reading.roles["task"] = f"{listed(telling or keys)} (as the exports' own ids do not match)"
    renamed = iter(names)
    return [answer._replace(task=next(renamed)) if answer.data else answer for answer in answers]


def _one_name_per_worker(answers: list[Answer], reading: Reading) -> list[Answer]:
    """Name workers by their files if each used their own install, on which everyone is user 1."""
    origins = list(dict.fromkeys(str(answer.origin) for answer in answers))
    if len(origins) < 2:
        return answers
    first: dict[object, Answer] = {}
    shared = differing = 0
    for answer in (answer for answer in answers if answer.identity is not None):
        other = first.setdefault((answer.task, answer.worker), answer)
        if other.origin != answer.origin:
            shared += 1
            differing += other.identity != answer.identity
            if (other.identity, other.updated) == (answer.identity, answer.updated) and _differ(
                answer, other
            ):
                differing = len(answers)  # Two exports of one install could not disagree so.
    if 2 * differing <= shared:
        return answers
    names = dict(zip(origins, file_workers([Path(origin) for origin in origins]), strict=True))
    pairs = {(str(answer.origin), answer.worker) for answer in answers if answer.worker is not None}
    users = Counter(origin for origin, _ in pairs)
    _log.warning(
        "One user id has different annotations of the same tasks in several files, so each file is "
        "taken to be from an install of its own. If that is one person, add --worker annotator"
    )
    reading.roles["worker"] = "the file's name, and the user if it has several"

    def name(origin: str, user: str | None) -> str | None:
        return user and (names[origin] if users[origin] == 1 else f"{names[origin]}/{user}")

    return [answer._replace(worker=name(str(answer.origin), answer.worker)) for answer in answers]


def _differ(one: Answer, other: Answer) -> bool:
    return any(one.fields[name] != other.fields[name] for name in one.fields.keys() & other.fields.keys())
