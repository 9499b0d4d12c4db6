"""Mistakes in the flags that Click would let pass."""

from collections import Counter

import click

_ADVICE = {"label": " For several columns, each a property, give --label a,b or a pattern such as 'q*'."}


def check_flags(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Click keeps the last value of a repeated flag, and would take `-o -` for a folder's name."""
    lenient = click.Context(command, context, resilient_parsing=True)
    values, _, order = command.make_parser(lenient).parse_args(list(arguments))
    for option, count in Counter(order).items():
        if count > 1 and isinstance(option, click.Option) and not option.multiple:
            flag = "/".join([max(option.opts, key=len), *option.secondary_opts])
            if option.secondary_opts or not option.is_flag:
                raise click.UsageError(
                    f"{flag} is given {count} times, and takes one value.{_ADVICE.get(str(option.name), '')}"
                )
    if values.get("output") == "-":
        raise click.UsageError("-o takes a path, and cannot be standard output. For one called -, give ./-")
