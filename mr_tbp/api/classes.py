"""One estimator class per model. Its fields are the model's settings, which tests compare with them."""

import os
from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from mr_tbp import catalog
from mr_tbp.api.arguments import arguments_of
from mr_tbp.api.docstrings import with_inherited_parameters
from mr_tbp.api.estimators import Estimator, public
from mr_tbp.api.outcome import Outcome

_Class = TypeVar("_Class", bound=type[Estimator])
_NAMES = {entry.class_name: name for name, entry in catalog.MODELS.items()}


@dataclass_transform(kw_only_default=True, eq_default=False)
def _estimator(cls: _Class) -> _Class:
    """Make the fields keyword arguments, and have `help` list them all."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    if cls.__name__ in _NAMES:
        cls.name, cls.__doc__ = _NAMES[cls.__name__], with_inherited_parameters(cls)
    return cls


@public
def load(path: str | os.PathLike[str]) -> Estimator:
    """A fitted model, from the file of `save`, or from the output folder of a fit or a stream.

    The folder may be on S3 or HDFS. Its truths are read when they are first asked for.
    """
    outcome = Outcome.load(os.fspath(path))
    model = outcome.fit.model
    estimator: Estimator = globals()[type(model).__name__](type=outcome.fit.kind, **arguments_of(model))
    estimator._outcome = outcome
    return estimator


@_estimator
class TBP(Estimator):
    """The default for numbers: a bias and a precision per worker, at each level of difficulty.

    Parameters
    ----------
    levels
        How many levels of difficulty there are. None: chosen from the data.
    scale
        Where errors add up: "plain", "log" or "bounded". None: chosen from the data.
    lower
        No truth lies below this.
    upper
        No truth lies above this.
    evenness
        How alike the noise of one level's tasks is. At 100 it is nearly the same. None: the model's own.
    robust
        Whether errors have heavy tails and some claims are junk. False makes errors normal.
    shared_error
        The error that the whole crowd may share, in units of one claim's noise, which widens the
        intervals. Give 0 for independent sources. None: the model's own allowance, or what gold shows.

    Examples
    --------
    >>> import mr_tbp
    >>> claims = {"task": [1, 1, 1, 2, 2, 2], "worker": list("abcabc"), "label": [9, 10, 11, 19, 20, 21]}
    >>> mr_tbp.TBP(round=True).fit_predict(claims).to_dict()
    {1: 10.0, 2: 20.0}
    """

    levels: int | None = None
    scale: str | None = None
    lower: float | None = None
    upper: float | None = None
    evenness: float | None = None
    robust: bool = True
    shared_error: float | None = None


@_estimator
class _Paper(Estimator):
    """
    Parameters
    ----------
    levels
        How many levels of difficulty there are.
    """

    levels: int = 3


@_estimator
class TBPPaper(_Paper):
    """The batch algorithm of the TBP paper (Ouyang et al.), as printed."""


@_estimator
class TBPOriginal(_Paper):
    """The first TBP algorithm, in which the truths are parameters."""


@_estimator
class Mean(Estimator):
    """The mean of each task's claims."""


@_estimator
class Median(Estimator):
    """The median of each task's claims."""


@_estimator
class Consensus(Estimator):
    """The default for categories, with calibrated confidence. It can learn from gold and a classifier.

    Examples
    --------
    >>> import mr_tbp
    >>> claims = {"task": [1, 1, 1, 2, 2, 2], "worker": list("abcabc"), "label": list("xxyyyy")}
    >>> mr_tbp.Consensus().fit_predict(claims).to_dict()
    {1: 'x', 2: 'y'}
    """


@_estimator
class Majority(Estimator):
    """The majority vote: each task's most common label, with ties flagged."""


@_estimator
class DawidSkene(Estimator):
    """Dawid and Skene's model: a confusion matrix per worker.

    Parameters
    ----------
    prior
        Claims added to each cell of a matrix, three times as many on the diagonal. 0 gives the
        paper's maximum likelihood.
    """

    prior: float = 0.2


@_estimator
class GLAD(Estimator):
    """Workers' ability against tasks' difficulty.

    Parameters
    ----------
    ability_spread
        The standard deviation of the prior on ability, around 1.
    difficulty_spread
        The standard deviation of a task's log ease, around 0.
    """

    ability_spread: float = 1.0
    difficulty_spread: float = 0.5


@_estimator
class MinimaxEntropy(Estimator):
    """Confusion per worker and per task.

    Parameters
    ----------
    regularisation
        The strength of the penalties on the workers' and the tasks' terms.
    """

    regularisation: float = 0.25


@_estimator
class FaitCrowd(Estimator):
    """Expertise per topic. The topics come from the `task_text` that `fit` is given.

    Parameters
    ----------
    topics
        How many topics there are. None: as many as the text supports.
    expertise_spread
        The standard deviation of the prior on expertise, around 1.
    bias_spread
        The standard deviation of a task's bias, which is its difficulty.
    """

    topics: int | None = None
    expertise_spread: float = 1.5
    bias_spread: float = 0.5


@_estimator
class _FactFinder(Estimator):
    """
    Parameters
    ----------
    influence
        How much of its support an answer lends to a similar one. 0 turns similarity off.
    scale
        Numbers this far apart have a similarity of 1/e.
    similar_text
        Whether texts that are spelled alike support each other. None: unless the labels are classes.
    """

    influence: float = 0.5
    scale: float = 20.0
    similar_text: bool | None = None


@_estimator
class TruthFinder(_FactFinder):
    """Open answers, where similar ones support each other.

    Parameters
    ----------
    dampening
        The paper's γ, which allows for workers who are not independent.
    initial_trust
        Every worker's trust at the start.
    """

    dampening: float = 0.3
    initial_trust: float = 0.9


@_estimator
class AverageLog(_FactFinder):
    """Open answers. Trust grows with the log of the number of a worker's claims."""


@_estimator
class Investment(_FactFinder):
    """Open answers. Workers invest their trust in their claims.

    Parameters
    ----------
    growth
        The exponent by which belief grows, from 1 to 2.
    """

    growth: float = 1.2


@_estimator
class _WeightedLoss(Estimator):
    """
    Parameters
    ----------
    categories
        Properties, with commas between them, whose numbers are codes to be voted on.
    """

    categories: str = ""


@_estimator
class CRH(_WeightedLoss):
    """Numbers and categories together, told apart by a property column."""


@_estimator
class CATD(_WeightedLoss):
    """For long tails, where most workers make few claims.

    Parameters
    ----------
    significance
        The α of the confidence interval on a worker's variance.
    """

    significance: float = 0.05


@_estimator
class _SeveralTruths(Estimator):
    """
    Parameters
    ----------
    threshold
        Facts more probable than this are the truths.
    false_positive_rate
        The prior chance that a worker claims a false fact.
    false_facts
        How many facts that prior is worth.
    recall
        The prior chance that a worker claims a true fact.
    true_facts
        How many facts that prior is worth.
    """

    threshold: float = 0.5
    false_positive_rate: float = 0.05
    false_facts: float = 10.0
    recall: float = 0.5
    true_facts: float = 4.0


@_estimator
class LTM(_SeveralTruths):
    """The latent truth model: several truths per task."""


@_estimator
class Correlated(_SeveralTruths):
    """Several truths per task, from correlated workers, whom `tables_["correlations"]` lists.

    Parameters
    ----------
    partners
        How many others each worker is compared with.
    sample_claims
        The size of the sample in which they are chosen. It is held in memory.
    """

    partners: int = 8
    sample_claims: int = 2_000_000


@_estimator
class AccuCopy(Estimator):
    """Finds who copies whom, and discounts the copies. `tables_["copiers"]` lists them.

    Parameters
    ----------
    wrong_answers
        How many wrong answers a task has. None: the number of labels less one, up to 100.
    partners
        How many others each worker is compared with, from 0 to 256.
    sample_claims
        The size of the sample in which they are chosen. It is held in memory.
    """

    wrong_answers: int | None = None
    partners: int = 8
    sample_claims: int = 2_000_000


@_estimator
class NoisyBradleyTerry(Estimator):
    """The default for comparisons: a score per item, and each judge's reliability and bias for a side.

    The claims have the columns worker, left, right and label. Results and gold are by item.

    Parameters
    ----------
    sides
        Whether left and right are how the items were shown. False learns no bias for a side.

    Examples
    --------
    >>> import mr_tbp
    >>> claims = {"worker": list("uuv"), "left": list("abc"), "right": list("bca"), "label": list("aba")}
    >>> mr_tbp.NoisyBradleyTerry().fit(claims).truths_["rank"].to_dict()
    {'a': 1, 'b': 2, 'c': 3}
    """

    sides: bool = True


@_estimator
class BradleyTerry(Estimator):
    """A score per item from comparisons, with all judges alike and a tie as half a win."""


@_estimator
class Ratings(Estimator):
    """The default for ratings: a bias, a spread and a noise per rater. Word scales need `order`.

    Parameters
    ----------
    shared_error
        The error that the whole crowd may share, in units of one claim's noise, which widens the
        intervals and the probabilities. Give 0 where the crowd's opinion is itself the truth.
    """

    shared_error: float = 1.0


@_estimator
class Tags(Estimator):
    """The default for sets of tags. `probas_` has a column per tag.

    Parameters
    ----------
    threshold
        Tags more probable than this are accepted.
    """

    threshold: float = 0.5


@_estimator
class Transcripts(Estimator):
    """The default for text: a vote on each word, weighted by the workers' records."""
