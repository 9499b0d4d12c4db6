"""Flags that several commands share, in groups."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from mr_tbp import catalog

Command = Callable[..., Any]


# The sections of `--help`, by the names of the option groups.
_SECTIONS = {
    "": "Options",
    "modelling": "The model",
    "known": "What else is known of the tasks",
    "rounds": "When to stop",
    "tuning": "Closing tasks, and drift",
    "reading": "Reading the claims",
    "running": "Where it runs",
}


class Sectioned(click.Command):
    """Its help lists each option group under a heading."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for group, heading in _SECTIONS.items():
            members = (option for option in self.get_params(ctx) if getattr(option, "group", "") == group)
            if rows := [
                row
                for option in members
                if isinstance(option, click.Option) and (row := option.get_help_record(ctx))
            ]:
                with formatter.section(heading):
                    formatter.write_dl(rows)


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
        keys = []
        for parameter in grouped.__click_params__[earlier:]:  # type: ignore[attr-defined]
            keys.append(parameter.name)
            parameter.group = name if name in _SECTIONS else ""
        return grouped

    return decorate


model_options = option_group(
    "modelling",
    click.option(
        "--model",
        type=click.Choice(list(catalog.MODELS)),
        metavar="NAME",
        help="See `mr-tbp models`. Default: by the type of the labels.",
    ),
    click.option("--type", "kind", type=click.Choice(list(catalog.DEFAULTS)), help="What the labels are."),
    click.option("--order", metavar="GRADES", help="A rating scale from lowest to highest: 'low,mid,high'."),
    click.option("--levels", type=int, metavar="K", help="Difficulty levels. Default: chosen from the data."),
    click.option(
        "--scale", type=click.Choice(["plain", "log", "bounded"]), help="Default: chosen from the data."
    ),
    click.option("--lower", type=float, help="No truth lies below this."),
    click.option("--upper", type=float, help="No truth lies above this."),
    click.option(
        "--set",
        "others",
        multiple=True,
        metavar="NAME=VALUE",
        help="Another setting: see `mr-tbp models NAME`.",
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


# What only some models read, in a fit or a prediction.
input_options = (
    click.option(
        "--prior", metavar="FILE", help="A classifier's probabilities: task, then a column per class."
    ),
    click.option("--task-text", metavar="FILE", help="Each task's wording, as task,text, for faitcrowd."),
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
