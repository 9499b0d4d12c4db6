"""Every model by name. Nothing numerical is imported until one is created."""

import dataclasses
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from mr_tbp.errors import InputError

if TYPE_CHECKING:
    from mr_tbp.core.contract import Model


class Entry(NamedTuple):
    class_name: str  # Of the model, and of its estimator.
    kinds: tuple[str, ...]
    summary: str


_NUMBERS, _LABELS = ("numeric",), ("categorical",)
_EITHER = ("numeric", "categorical")

MODELS = {
    "tbp": Entry("TBP", _NUMBERS, "The default for numbers: bias and precision per worker and difficulty"),
    "tbp-paper": Entry("TBPPaper", _NUMBERS, "The TBP paper's batch algorithm, as printed"),
    "tbp-original": Entry("TBPOriginal", _NUMBERS, "The first TBP algorithm, with the truths as parameters"),
    "mean": Entry("Mean", _NUMBERS, "The mean of each task's claims"),
    "median": Entry("Median", _NUMBERS, "The median of each task's claims"),
    "consensus": Entry("Consensus", _LABELS, "The default for categories, with calibrated confidence"),
    "majority": Entry("Majority", _LABELS, "The most common label, with ties flagged"),
    "dawid-skene": Entry("DawidSkene", _LABELS, "A confusion matrix per worker"),
    "glad": Entry("GLAD", _LABELS, "Workers' ability against tasks' difficulty"),
    "minimax-entropy": Entry("MinimaxEntropy", _LABELS, "Confusion per worker and per task"),
    "truthfinder": Entry("TruthFinder", _EITHER, "Open answers, where similar ones support each other"),
    "average-log": Entry(
        "AverageLog", _EITHER, "Open answers; trust grows with the log of a worker's claims"
    ),
    "investment": Entry("Investment", _EITHER, "Open answers; workers invest their trust in their claims"),
    "crh": Entry("CRH", ("mixed", *_EITHER), "Numbers and categories together, by a property column"),
    "catd": Entry("CATD", ("mixed", *_EITHER), "Long tails, where most workers make few claims"),
    "ratings": Entry("Ratings", ("ordinal",), "The default for ratings: each rater's bias, spread and noise"),
    "tags": Entry("Tags", ("multilabel",), "The default for sets of tags: who ticks too few or too many"),
    "transcripts": Entry("Transcripts", ("text",), "The default for text: a weighted vote on each word"),
    "ltm": Entry("LTM", _LABELS, "Several truths per task"),
    "accu-copy": Entry("AccuCopy", _LABELS, "Finds who copies whom, and discounts the copies"),
    "correlated": Entry("Correlated", _LABELS, "Several truths per task, from correlated workers"),
    "faitcrowd": Entry("FaitCrowd", _LABELS, "Expertise per topic, with topics from the tasks' text"),
    "noisy-bradley-terry": Entry(
        "NoisyBradleyTerry",
        ("pairwise",),
        "The default for comparisons: each judge's reliability and side bias",
    ),
    "bradley-terry": Entry("BradleyTerry", ("pairwise",), "Scores from comparisons, with all judges alike"),
}
DEFAULTS = {"numeric": "tbp", "categorical": "consensus", "mixed": "crh", "pairwise": "noisy-bradley-terry"}
DEFAULTS |= {"ordinal": "ratings", "multilabel": "tags", "text": "transcripts"}

# The folders of `mr_tbp.models` that hold several models. Any other model has a file or a folder to itself.
_FAMILIES = {
    "paper": ("tbp-paper", "tbp-original"),
    "baselines": ("mean", "median", "majority"),
    "classes": ("dawid-skene", "glad", "minimax-entropy", "faitcrowd"),
    "fact_finders": ("truthfinder", "average-log", "investment"),
    "weighted_loss": ("crh", "catd"),
    "sources": ("ltm", "correlated", "accu-copy"),
    "comparisons": ("noisy-bradley-terry", "bradley-terry"),
}


def entry(name: str) -> Entry:
    if name not in MODELS:
        raise InputError(f"there is no model {name!r}; the models are {', '.join(MODELS)}")
    return MODELS[name]


def create(name: str, settings: dict[str, Any]) -> "Model":
    class_name = entry(name).class_name
    family = "".join(f"{family}." for family, names in _FAMILIES.items() if name in names)
    model = getattr(import_module(f"mr_tbp.models.{family}{name.replace('-', '_')}"), class_name)
    fields = {field.name: field for field in dataclasses.fields(model)}
    experts = expert_patterns(settings.get("experts"))
    # NumPy's numbers become Python's, which the parameter file can hold.
    settings = {
        setting: value.item() if hasattr(value, "item") else value
        for setting, value in settings.items()
        if setting != "experts"
    }
    if experts and "experts" not in fields:
        takers = " and ".join(DEFAULTS[kind] for kind in _EITHER)
        raise InputError(f"{name} takes no experts; the models that do are {takers}")
    for setting, value in settings.items():
        if setting not in fields:
            raise InputError(f"{name} has no setting {setting!r}; it has {', '.join(fields) or 'none'}")
        wanted = fields[setting].type
        if not (isinstance(value, wanted) or (isinstance(value, int) and isinstance(0.0, wanted))):  # type: ignore[arg-type]
            raise InputError(f"{setting} takes {getattr(wanted, '__name__', wanted)}, not {value!r}")
    return model(**settings, **({"experts": experts} if experts else {}))


def expert_patterns(given: Any) -> tuple[str, ...]:
    """One name or pattern, or several, as text. Workers' ids are text even if they came as numbers."""
    if given is None:
        return ()
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def name_of(model: "Model") -> str:
    return next(name for name, known in MODELS.items() if known.class_name == type(model).__name__)
