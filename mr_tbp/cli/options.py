"""Flags that several commands share, in groups."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mr_tbp import catalog

Command = Callable[..., Any]


def option_group(name: str, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Adds the options, and hands the command those that were given as one dict called `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**arguments: Any) -> Any:
            values = {key: arguments.pop(key) for key in keys}
            return command(**arguments, **{name: {k: v for k, v in values.items() if v not in (None, ())}})

        earlier = len(getattr(grouped, "__click_params__", []))
        for option in reversed(options):
            option(grouped)
        keys = [parameter.name for parameter in grouped.__click_params__[earlier:]]  # type: ignore[attr-defined]
        return grouped

    return decorate


model_options = option_group(
    "modelling",
    click.option(
        "--model", type=click.Choice(list(catalog.MODELS)), metavar="NAME", help="See `mr-tbp models`."
    ),
    click.option("--type", "kind", type=click.Choice(list(catalog.DEFAULTS)), help="What the labels are."),
    click.option("--levels", type=int, metavar="K", help="Difficulty levels. Default: chosen from the data."),
    click.option(
        "--scale", type=click.Choice(["plain", "log", "bounded"]), help="Default: chosen from the data."
    ),
    click.option("--lower", type=float, help="No truth lies below this."),
    click.option("--upper", type=float, help="No truth lies above this."),
    click.option(
        "--set", "others", multiple=True, metavar="NAME=VALUE", help="Another setting of the model."
    ),
    click.option(
        "--expert",
        "experts",
        multiple=True,
        metavar="WORKER",
        help="A worker who defines what is right. May be repeated, or a pattern such as 'dr_*'.",
    ),
    click.option("--round/--no-round", default=None, help="Round the truths to whole numbers."),
)


def plan_fields(modelling: dict[str, Any]) -> dict[str, Any]:
    """`model_options` as fields of a `Plan`."""
    settings = dict(modelling)
    fields = {name: settings.pop(name, None) for name in ("model", "kind", "round")}
    for pair in settings.pop("others", ()):
        name, _, text = pair.partition("=")
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        if (name := name.replace("-", "_")) in settings:
            raise click.UsageError(f"the setting {name} is given twice, and takes one value.")
        settings[name] = value
    return fields | {"settings": settings}
