"""How each kind of answer is judged and shown. Nothing else in `report` asks which kind it has."""

import polars as pl

from mr_tbp.core.names import PROPERTY
from mr_tbp.report.folder import Folder
from mr_tbp.report.views.labels import Labels
from mr_tbp.report.views.numbers import Numbers
from mr_tbp.report.views.ratings import Ratings
from mr_tbp.report.views.several import SeveralTruths
from mr_tbp.report.views.texts import Texts
from mr_tbp.report.views.view import View

__all__ = ["VIEWS", "View", "views_of"]

VIEWS: dict[str, type[View]] = {"numeric": Numbers, "categorical": Labels, "several": SeveralTruths}
VIEWS |= {"ordinal": Ratings, "text": Texts}


def views_of(folder: Folder, known: pl.DataFrame | None = None) -> list[View]:
    """One per property. `known` has the columns task and known, for tasks that were not gold."""
    split = {} if known is None else known.with_columns(PROPERTY).partition_by("property", as_dict=True)
    views = []
    for part in folder.parts:
        own = split[part.name,].drop("property") if (part.name,) in split else None
        several = own is not None and own["task"].is_duplicated().any() and VIEWS[part.kind.name] is Labels
        views.append(
            SeveralTruths.of_labels(folder, part, own)
            if several
            else VIEWS[part.kind.name](folder, part, own)
        )
    return views
