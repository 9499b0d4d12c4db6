"""The API reference, from the docstrings: `python -m mr_tbp.api.reference > docs/api.md`."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import Field, fields
from typing import Any

import mr_tbp
from mr_tbp import catalog
from mr_tbp.api.arguments import Arguments
from mr_tbp.api.docstrings import parameters, sections
from mr_tbp.api.estimators import Estimator


def own_fields(cls: type[Estimator]) -> list[Field[Any]]:
    """The arguments that are the model's settings."""
    shared = {field.name for field in fields(Arguments)}
    return [field for field in fields(cls) if field.name not in shared]


def _arguments(cls: type, shown: list[Field[Any]]) -> Iterator[str]:
    described = parameters(cls.__doc__)
    rows = [f"| `{field.name}` | `{field.default!r}` | {described[field.name]} |" for field in shown]
    yield "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *rows])


def _member(name: str, member: Any) -> Iterator[str]:
    if inspect.isfunction(member):
        given = inspect.signature(member).parameters.values()
        name += f"({', '.join(str(p.replace(annotation=p.empty)) for p in given if p.name != 'self')})"
    yield from (f"### `{name}`", sections(member.__doc__)[""])
    if inspect.isfunction(member) and (described := parameters(member.__doc__)):
        yield "\n".join(f"- `{name}`: {text}" for name, text in described.items())


def _models() -> Iterator[str]:
    for name, entry in catalog.MODELS.items():
        summary = " ".join(sections(getattr(mr_tbp, entry.class_name).__doc__)[""].split())
        yield f"| `{entry.class_name}` | `{name}` | {', '.join(entry.kinds)} | {summary} |"


def _paragraphs() -> Iterator[str]:
    yield "# API reference"
    yield (
        "This page is made from the docstrings by `python -m mr_tbp.api.reference > docs/api.md`.\n"
        "[python.md](python.md) is the guide."
    )
    yield from ("## Methods and results", sections(Estimator.__doc__)[""])
    for name, member in (vars(Estimator) | vars(Arguments)).items():
        if re.match("[a-z]", name) and (inspect.isfunction(member) or isinstance(member, property)):
            yield from _member(name, member)
    yield from ("## Shared arguments", sections(Arguments.__doc__)[""])
    yield from _arguments(Arguments, list(fields(Arguments)))
    yield from (
        "## Models",
        "\n".join(["| Class | `--model` | Labels | What it is |", "|---|---|---|---|", *_models()]),
    )
    yield from ("## The models' own arguments", "A model that is not named here has none.")
    classes = [getattr(mr_tbp, entry.class_name) for entry in catalog.MODELS.values()]
    # A family's arguments are declared by its base class, and so are listed once.
    for owner in dict.fromkeys(
        base for cls in classes for base in reversed(cls.__mro__) if issubclass(base, Estimator)
    ):
        if own := [field for field in own_fields(owner) if field.name in inspect.get_annotations(owner)]:
            yield "### " + ", ".join(f"`{cls.__name__}`" for cls in classes if issubclass(cls, owner))
            yield from _arguments(owner, own)
    yield "## Examples"
    yield from (
        f"```pycon\n{text}\n```" for cls in classes if (text := sections(cls.__doc__).get("Examples"))
    )
    yield "## Functions and errors"
    for name in "load", "compare", "InputError", "NotFitted", "RunError":
        yield from _member(name, getattr(mr_tbp, name))


def reference() -> str:
    return "\n\n".join(_paragraphs())


if __name__ == "__main__":
    print(reference())
