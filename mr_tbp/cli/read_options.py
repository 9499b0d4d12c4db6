"""Flags for reading claims (the fields of `ReadOptions`) and writing results."""

import click

from mr_tbp.cli.options import option_group

# These apply to gold and truth files too.
spelling_options = (
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark. Default: as the numbers show."
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="A label that means no answer, in place of NA, n/a, null and NaN. Repeatable.",
    ),
    click.option("--encoding", metavar="NAME", help="Of text files, such as cp1252. Default: UTF-8."),
)

read_options = option_group(
    "reading",
    click.option(
        "--task",
        multiple=True,
        metavar="COLUMN",
        help="The column that names the task. Repeat it for a key of several.",
    ),
    click.option("--worker", metavar="COLUMN", help="The column that names the worker."),
    click.option(
        "--label",
        metavar="COLUMN",
        help="The column, dotted path or export's field that holds the claim. "
        "Several, as a,b or 'q*', are a property each.",
    ),
    click.option(
        "--property", metavar="COLUMN", help="The column that says which property of the task is claimed."
    ),
    click.option(
        "--worker-per", type=click.Choice(["file", "sheet", "row"]), help="Where no column names the worker."
    ),
    click.option(
        "--split", metavar="TEXT", help="What stands between several labels in a cell. '' keeps lists whole."
    ),
    click.option(
        "--case",
        type=click.Choice(["lower", "keep"]),
        help="Whether Cat and cat are one class, in lower case, or two. Default: stop and ask.",
    ),
    click.option("--wide", is_flag=True, default=None, help="A row per task and a column per worker."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    *spelling_options,
    click.option(
        "--skip-bad-rows",
        is_flag=True,
        default=None,
        help="Go on past bad rows, and list them in rejected.csv.",
    ),
    click.option("--ignore-gold", is_flag=True, default=None, help="Do not use the gold inside an export."),
)

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "parquet", "jsonl"]),
    default="csv",
    help="The format of the output tables.",
)
