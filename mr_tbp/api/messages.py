"""Messages are written for the command. In Python they name arguments and classes in place of flags."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from mr_tbp import catalog
from mr_tbp.errors import InputError, RunError
from mr_tbp.io.read.options import ReadOptions

_SWITCHES = {field.name for field in fields(ReadOptions) if field.default is False}
_ARGUMENTS = {field.name for field in fields(ReadOptions)} | {
    *("type", "max_rounds", "tol", "round", "half_life", "expert", "runner"),
    *("gold", "prior", "task_text", "truth", "budget", "levels", "scale", "lower", "upper"),
}
_RUNNER_OPTIONS = {
    *("threads", "block_size", "work_dir", "reducers", "python", "conf", "spark_master"),
    *("cluster_id", "instance_type", "instances", "ship_env", "queue", "define"),
}
# After a flag these go on with the sentence. Any other word is the flag's value.
_PROSE = r"(?:the|and|or|to|if|is|are|in|for|with|takes|needs|names|does|both|only|right|instead|as)\b"
_FLAG = re.compile(
    rf"""(?<![\w'"/-])--(?P<name>[a-z]+(?:-[a-z]+)*)
    (?:[ ](?!{_PROSE}|--)(?P<value>'[^']*'|"[^"]*"|[.,](?=\s|$)|[^\s,;?]*[^\s,;?.:]))?""",
    re.VERBOSE,
)
_PHRASES = {
    "Go on with --resume and a larger --max-rounds": "Fit again with a larger --max-rounds",
    "Go on with --resume": "Fit again",
    "give another -o": "give another folder",
    "-o takes a folder": "give a folder",
    "--worker-per file, sheet or row": "--worker-per 'file', 'sheet' or 'row'",
    "add --model": "use --model",
}


def for_python(message: str) -> str:
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return _FLAG.sub(_argument, message)


def _argument(found: re.Match[str]) -> str:
    name, value = found["name"].replace("-", "_"), found["value"]
    rest = f" {value}" if value else ""
    if name == "model" and value in catalog.MODELS:
        return f"mr_tbp.{catalog.MODELS[value].class_name}"
    if name in _SWITCHES:
        return f"{name}=True{rest}"
    if name in _RUNNER_OPTIONS:
        return f"runner_options[{name!r}]{rest}"
    if name not in _ARGUMENTS:
        return found[0]
    if not value:
        return f"`{name}`"
    as_written = value[0] in "'\"" or value.isdigit() or value in ("COLUMN", "FILE", "N")
    return f"{name}={value if as_written else repr(value)}"


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Reword the errors that leave this block, and what it logs."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = for_python(record.getMessage()), ()
        return True

    log = logging.getLogger("mr_tbp")
    log.addFilter(reword)
    try:
        yield
    except (InputError, RunError) as error:
        error.args = (for_python(str(error)),)
        raise
    finally:
        log.removeFilter(reword)
