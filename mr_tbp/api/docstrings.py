"""NumPy-style docstrings, read for `help`, `mr-tbp models NAME` and the API reference."""

import re
from inspect import cleandoc
from textwrap import fill


def sections(doc: str | None) -> dict[str, str]:
    """A docstring's sections by heading. The opening text is under ""."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", cleandoc(doc or ""), flags=re.MULTILINE)
    return {
        name: text.strip("\n") for name, text in zip(["", *rest[::2]], [opening, *rest[1::2]], strict=True)
    }


def parameters(doc: str | None) -> dict[str, str]:
    """The description of each parameter, on one line."""
    entries = re.findall(r"^(\w+)\n((?: +.*\n?)+)", sections(doc).get("Parameters", ""), re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def with_inherited_parameters(cls: type) -> str:
    """The class's docstring, with the parameters of its bases after its own."""
    own = sections(cls.__doc__)
    every = {name: text for base in cls.__mro__ for name, text in parameters(base.__doc__).items()}
    indented = (
        f"{name}\n{fill(text, 100, initial_indent='    ', subsequent_indent='    ')}"
        for name, text in every.items()
    )
    parts = {"Parameters": "\n".join(indented)} | {
        k: v for k, v in own.items() if k not in ("", "Parameters")
    }
    return "\n\n".join([own[""], *(f"{name}\n{'-' * len(name)}\n{text}" for name, text in parts.items())])
