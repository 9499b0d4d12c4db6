"""Responses to Qualtrics, Google Forms and Microsoft Forms: a row per worker, and a column per task."""

import re
from collections.abc import Sequence

import polars as pl

from mr_tbp.io.columns import plain

# What these record about a response, beside its answers.
_ABOUT = re.compile(
    r"timestamp|emailaddress|email|username|name|score|id|starttime|completiontime|lastmodifiedtime|totalpoints"
    r"|quizfeedback|startdate|enddate|status|ipaddress|progress|duration\(inseconds\)|finished|recordeddate"
    r"|responseid|responseset|recipient.*|external(data)?reference|location(latitude|longitude|accuracy)"
    r"|distributionchannel|userlanguage|prolificpid|sc[0-9]+|q(recaptcha|relevantid|ballotbox).*"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount|\[score\]|\[feedback\])"
)
# Qualtrics puts the questions' wording, and then their import ids, under the header.
HEADING = r"^Response ?I[Dd]$|ImportId"
_BESIDE_A_QUESTION = re.compile(r"(Points|Feedback) - .*|.*_DO(_.*)?|.*_[0-9]+_TEXT")
# Qualtrics' response types, as words and as codes, that no respondent made.
_NOT_RESPONSES = (
    "Survey Preview",
    "Survey Test",
    "Spam",
    "Survey Preview Spam",
    "Imported Spam",
    "Offline Survey Preview",
)
_NOT_RESPONSES_CODED = "1", "2", "8", "9", "12", "17"


def is_qualtrics(names: Sequence[str]) -> bool:
    bare = set(map(plain, names))
    return "responseid" in bare and not bare.isdisjoint(["startdate", "enddate", "recordeddate"])


def is_form(names: Sequence[str]) -> bool:
    """A time stamp alone may as well head a table of readings by several sensors."""
    bare = [plain(name) for name in names]
    asks = any("?" in name or name.endswith("]") for name in names) or not {
        "emailaddress",
        "username",
        "name",
    }.isdisjoint(bare)
    return (
        is_qualtrics(names)
        or {"starttime", "completiontime"} <= set(bare)
        or (bare[0] == "timestamp" and asks)
    )


def is_about_the_response(name: str) -> bool:
    return bool(_ABOUT.fullmatch(plain(name)) or _BESIDE_A_QUESTION.fullmatch(name))


def is_trial(status: pl.Series) -> pl.Series:
    return status.is_in([*_NOT_RESPONSES, *_NOT_RESPONSES_CODED]).fill_null(False)
