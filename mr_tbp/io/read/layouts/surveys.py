"""Responses to Qualtrics, Google Forms and Microsoft Forms: a row per worker, and a column per task."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from mr_tbp.io.read.layouts.columns import candidates, plain

_TIMES = (
    "timestamp",
    "zeitstempel",
    "horodateur",
    "marcatemporal",
    "starttime",
    "startdate",
    "recordeddate",
    "enddate",
)
# What these record about a response, beside its answers.
_ABOUT = re.compile(
    r"e?mail(address)?|username|name|score|id|completiontime|lastmodifiedtime|totalpoints|quizfeedback"
    r"|status|ipaddress|progress|duration\(inseconds\)|finished|responseid|responseset|recipient.*"
    r"|external(data)?reference|location(latitude|longitude|accuracy)|distributionchannel|userlanguage"
    r"|prolificpid|sc[0-9]+|q(recaptcha|relevantid|ballotbox).*"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount|\[score\]|\[feedback\])"
)
_BESIDE_A_QUESTION = re.compile(r"(Points|Feedback) - .*|.*_DO(_.*)?|.*_[0-9]+_TEXT")
# Qualtrics' types of response, as codes or in words, that no respondent made.
_TRIAL = r"^(1|2|8|9|12|17|40)$|Preview|Test|Spam"
HEADING = "heading"


def is_qualtrics(names: Sequence[str]) -> bool:
    bare = set(map(plain, names))
    dated = "responseid" in bare and not bare.isdisjoint(["startdate", "enddate", "recordeddate"])
    return dated or ("ResponseId" in names and any(re.match(r"Q(ID)?[0-9]", name) for name in names))


def is_form(names: Sequence[str]) -> bool:
    """Whether these are a form's responses. A time stamp alone is no proof: sensor logs have one too."""
    bare = set(map(plain, names))
    if is_qualtrics(names) or {"starttime", "completiontime"} <= bare:
        return True
    questions = [name for name in names if not is_about_the_response(name)]
    asks = any("?" in name or name.endswith("]") for name in questions)
    signed = len(questions) > 1 and not bare.isdisjoint(["emailaddress", "username", "name"])
    usual = candidates("task", questions) or candidates("label", questions)
    return not bare.isdisjoint(_TIMES[:4]) and (asks or signed) and not usual


def is_about_the_response(name: str) -> bool:
    return plain(name) in _TIMES or bool(_ABOUT.fullmatch(plain(name)) or _BESIDE_A_QUESTION.fullmatch(name))


def telling_columns(names: Sequence[str]) -> dict[str, int]:
    """The places of a form's columns that tell which rows are responses."""
    bare = list(map(plain, names))
    if not is_qualtrics(names):
        return {"time": next(bare.index(name) for name in _TIMES if name in bare)}
    wanted = {"response": "responseid", "status": "status"}
    return {what: bare.index(name) for what, name in wanted.items() if name in bare}


def why_no_response(columns: Mapping[str, pl.Series]) -> pl.Series:
    """Why each row is no response, or null. Qualtrics puts wording and import ids under the header."""
    if "time" in columns:
        stamped = columns["time"].fill_null("").str.contains("[0-9]")
        return pl.select(pl.when(~stamped & stamped.any()).then(pl.lit("row with no time stamp"))).to_series()
    response, status = columns["response"].fill_null(""), columns.get("status", pl.lit(""))
    return pl.select(
        pl.when(response.str.contains(r"^Response ?I[Dd]$|ImportId"))
        .then(pl.lit(HEADING))
        .when((response == "") & (response != "").any())
        .then(pl.lit("row with no response id"))
        .when(status.str.contains(_TRIAL))
        .then(pl.lit("preview, test or spam response"))
    ).to_series()
