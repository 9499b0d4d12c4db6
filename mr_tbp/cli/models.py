import json

import click

from mr_tbp import catalog


@click.command("models")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the models and the labels that each takes, or show the settings of the model NAME."""
    if name:
        click.echo(_described(name), nl=False)
        return
    width = max(map(len, catalog.MODELS)) + 1
    for name, entry in catalog.MODELS.items():
        click.echo(f"{name:{width}} {', '.join(entry.kinds):28} {entry.summary}")


def _described(name: str) -> str:
    import mr_tbp
    from mr_tbp.api.docstrings import parameters
    from mr_tbp.api.reference import own_fields

    entry, model = catalog.entry(name), catalog.create(name, {})
    estimator = getattr(mr_tbp, entry.class_name)
    inputs = ["gold", *model.reads, *["expert"] * hasattr(model, "experts")]
    rounds = f"--max-rounds {model.max_rounds}, --tol {model.tol:g}" if model.max_rounds else "none"
    page = click.HelpFormatter()
    page.write_text(f"{name}: {entry.summary}")
    page.write_paragraph()
    page.write_dl(
        [
            ("Labels", ", ".join(entry.kinds)),
            ("Also reads", ", ".join(f"--{flag.replace('_', '-')}" for flag in inputs)),
            ("Rounds", rounds),
            ("In Python", f"mr_tbp.{entry.class_name}"),
        ]
    )
    meanings = parameters(estimator.__doc__)
    settings = [
        (f"{field.name}={json.dumps(field.default)}", meanings[field.name].replace("None:", "null:"))
        for field in own_fields(estimator)
    ]
    if not settings:
        return f"{page.getvalue()}\nIt has no settings.\n"
    with page.section("Settings for --set NAME=VALUE, with their defaults"):
        page.write_dl(settings)
    return page.getvalue()
