"""Which column plays which role, and which platform wrote a header."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions

CLAIMS, TRUTHS, TEXTS = ("task", "worker", "label"), ("task", "truth"), ("task", "text")

IDS = "task", "property", "worker"
SIDES = "left", "right"  # Of a comparison.
QUESTIONS = "question", "questionid", "attribute", "aspect", "criterion", "dimension", "field", "metric"

_TASKS = "item question object target subject entity example instance unit image document"
_WORKERS = "annotator rater source participant user judge coder labeler labeller contributor"
_ANSWERS = (
    "answer value claim response rating annotation estimate judgment judgement vote score class category"
)


def _ids(words: str) -> str:
    return " ".join(f"{word}id" for word in words.split())


# Each role's usual names, in ranks. A name of a better rank wins; two of one rank are ambiguous.
_USUAL = {
    "task": ["task", "taskid", _ids(_TASKS), _TASKS],
    "worker": ["worker", "workerid", _ids(_WORKERS), _WORKERS],
    "label": ["label", _ANSWERS],
    "truth": ["truth", "gold groundtruth truelabel goldlabel truevalue correctanswer", "label", _ANSWERS],
    "text": ["text", "question wording content"],
    "property": ["property"],
}
_RANKS = {role: [set(rank.split()) for rank in ranks] for role, ranks in _USUAL.items()}
# What our own outputs say about an answer. Such a column is never the truth for want of another.
_OURS = {"claims", "extraclaims", "expectedfall", "sd", "low", "high", "confidence", "tied", "difficulty"}

# The exports whose readers take JSON objects as they are, and not as rows of cells.
RECORD_EXPORTS = "label_studio", "sagemaker", "prodigy", "argilla"
# A header is a platform's if it has a column that starts with each of these.
_EXPORTS = {
    "mturk": ("HITId", "WorkerId", "Answer."),
    "toloka": ("INPUT:", "OUTPUT:"),
    "prodigy": ("_input_hash", "_task_hash", "answer"),
    "appen": ("_unit_id", "_worker_id"),
    "zooniverse": ("classification_id", "user_name", "annotations"),
    "label_studio": ("annotation_id", "annotator", "lead_time"),
}


@lru_cache(4096)
def plain(name: str) -> str:
    """`Task ID`, `task_id` and `taskId` are one name."""
    return re.sub(r"[\s_.\-]", "", name).casefold()


def export_of(names: Sequence[str]) -> str | None:
    starts = "".join(f"\0{name}" for name in names).casefold()
    for export, marks in _EXPORTS.items():
        if all(f"\0{mark.casefold()}" in starts for mark in marks):
            return export
    flattened = any(name.endswith((".responses.users", "-suggestion-metadata")) for name in names)
    return "argilla" if flattened or {"fields", "responses"} <= set(names) else None


def listed(names: Iterable[str], most: int = 30) -> str:
    shown = [name if len(name) <= 120 else name[:60] + "…" + name[-60:] for name in names if name]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def named(wanted: str, names: Sequence[str]) -> list[str]:
    """The columns that the user may mean by `wanted`, which may be just the end of a dotted name."""
    return (
        [name for name in names if name == wanted]
        or [name for name in names if plain(name) == plain(wanted)]
        or [name for name in names if name.casefold().endswith(f".{wanted.casefold()}")]
    )


def several(wanted: str | None, names: Sequence[str]) -> bool:
    """Whether `wanted` is a pattern or a list, and no column's own name."""
    return bool(wanted and re.search(r"[*?\[,]", wanted) and not named(wanted, names))


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The columns of a name, a pattern, or several with commas between them. Empty if any has none."""
    if not several(wanted, names):
        return named(wanted, names)
    found = [
        named(part.strip(), names)
        or [name for name in names if fnmatchcase(name.casefold(), part.strip().casefold())]
        for part in wanted.split(",")
    ]
    return list(dict.fromkeys(name for some in found for name in some)) if all(found) else []


def _inner_names(name: str) -> set[str]:
    """The names that a path or a list may stand for: `annotations.user` is `user`, `labels` is `label`."""
    parts = name.split(".")
    ends = {plain("".join(parts[start:])) for start in range(len(parts))}
    if re.search(r"(?i)[\s_](labels|answers|ratings|annotations|responses)$", name):
        ends.add("answer")
    return ends | {end.removesuffix("s") for end in ends}


def candidates(
    role: str,
    names: Sequence[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    inner: bool = False,
    surely: bool = False,
) -> list[str]:
    """The names that may play this role.

    With `inner` they are dotted paths and lists. With `surely` the vaguest usual names do not count.
    """
    if role in ("worker", "label") and options.given(role):
        return matching(options.given(role)[0], names)
    if given := options.given(role):
        each = [named(wanted, names) for wanted in given]
        return [name for some in each for name in some] if all(each) else []
    plains = [_inner_names(name) if inner else {plain(name)} for name in names]
    everything = set().union(*plains)
    for usual in _RANKS[role][: -1 if surely else None]:
        if not usual.isdisjoint(everything):
            return [name for name, bare in zip(names, plains, strict=True) if bare & usual]
    return []


def find_columns(names: Sequence[str], roles: Sequence[str], options: ReadOptions) -> dict[str, list[str]]:
    """The candidates for each role, `property` included. No column is offered for two."""
    found: dict[str, list[str]] = {}
    free = [name for name in names if name]
    for role in sorted([*roles, "property"], key=lambda role: not options.given(role)):
        found[role] = candidates(role, free, options)
        if roles != CLAIMS and not found[role]:  # The flags name the claims' columns; gold may follow them.
            found[role] = candidates(role, free)
        free = [name for name in free if name not in found[role]]
    # Beside other columns, `id` could be a row's number and the last column anything.
    if len(free) == 1 and not found["task"] and not options.task and plain(free[0]) == "id":
        found["task"] = free
    elif roles != CLAIMS and found["task"] and not found[roles[1]]:
        others = [name for name in free if plain(name) not in _OURS]
        found[roles[1]] = others if len(others) == 1 else []
    if not found["property"] and (roles != CLAIMS or not options.property):
        del found["property"]
    return found


def check_columns(
    found: dict[str, list[str]], names: Sequence[str], roles: Sequence[str], options: ReadOptions, name: str
) -> None:
    """Name at once every role that has no column, or that could have several."""
    faults, lacking, unsettled = [], [], []
    for role, choices in found.items():
        given = options.given(role) if roles == CLAIMS or role == "task" else ()
        many = len(choices) == len(given) or (role == "label" and several(options.label, names))
        many |= role == "worker" and bool(given) and len(choices) == len(found["label"])
        if not choices:
            absent = [repr(wanted) for wanted in given if roles == CLAIMS and not named(wanted, names)]
            lacking.append(f"no column {' or '.join(absent)}" if absent else f"no {role} column")
        elif len(set(choices)) < len(choices):
            faults.append(f"it has {len(choices)} columns called {choices[0]!r}; rename all but one")
        elif len(choices) > 1 and not many:
            fix = f"name it with --{role}" if roles == CLAIMS else f"call it {role}"
            if role == "label":
                fix += f", or take each as a property with --label '{','.join(choices)}'"
            faults.append(f"the {role} column could be {' or '.join(choices)}; {fix}")
        unsettled += [role] * (not choices)
    if lacking:
        flags = _and([f"--{role}" if roles == CLAIMS else role for role in unsettled])
        them = "them" if len(lacking) > 1 else "it"
        fix = (
            f"Name {them} with"
            if roles == CLAIMS
            else f"Add {them} under the heading{'s' * (len(lacking) > 1)}"
        )
        others = "".join(f"{fault[0].upper()}{fault[1:]}. " for fault in faults)
        raise InputError(
            f"{name} has {_and(lacking)}; its columns are {listed(names)}. {others}{fix} {flags}"
        )
    if faults:
        raise InputError(f"{name}: {'. Also, '.join(faults)}")


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
