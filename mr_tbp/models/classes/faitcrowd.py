"""FaitCrowd (Ma et al. 2015): topics from the tasks' text, and expertise per topic.

    P(worker u is right on task q) = σ(e_{z_q u} - b_q), and the wrong labels are equally likely

    z_q    the task's topic, drawn from `shares`. Its words are drawn from `words[:, z_q]`.
    e      `expertise` ~ N(1, expertise_spread²)
    b_q    the task's bias ~ N(0, bias_spread²), summed out on a grid

EM takes the place of the paper's Gibbs sampling, and topics are smoothed towards the words'
overall shares in place of its background topic. Answers and words both inform the topics.
"""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Columns, Model, Parameters, Statistics, Tables, Totals
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.models.classes import topics
from mr_tbp.models.classes.one_coin_pass import CoinPosterior, coin_posterior, wrong_labels
from mr_tbp.models.classes.skill import PRIOR_MEAN, Skill, check_spread, normal_grid
from mr_tbp.models.classes.topics import Words
from mr_tbp.models.parts.candidates import Candidates

MAX_TOPICS = 32
_BIAS, _LOG_WEIGHT = normal_grid(4)
_TOP_WORDS = 10


@dataclass(frozen=True)
class FaitCrowd(Model):
    reads: ClassVar[tuple[str, ...]] = ("task_text",)

    topics: int | None = None  # None: as many as the text supports.
    expertise_spread: float = 1.5
    bias_spread: float = 0.5

    max_rounds: ClassVar[int] = 200
    tol: ClassVar[float] = 1e-3

    def __post_init__(self) -> None:
        if self.topics is not None and not 1 <= self.topics <= MAX_TOPICS:
            raise InputError(f"topics must be from 1 to {MAX_TOPICS}, not {self.topics}")
        check_spread("expertise_spread", self.expertise_spread)
        check_spread("bias_spread", self.bias_spread)

    @cached_property
    def _skill(self) -> Skill:
        return Skill(np.ones(len(_BIAS)), -self.bias_spread * _BIAS, self.expertise_spread)

    def initialise(self, summary: ClaimSummary, sample: Block) -> Parameters:
        vocabulary, background = topics.vocabulary_of(sample)
        choices = range(self.topics, self.topics + 1) if self.topics else range(1, MAX_TOPICS + 1)
        if not len(vocabulary):
            choices = range(1, 2)
            logging.getLogger("mr_tbp").warning(
                "No words are shared between tasks, so all have one topic. Give their text with --task-text."
            )
        words = Words.of(sample, vocabulary)
        topic = topics.first_topics(words, background, choices)
        shared = {
            "wrong": wrong_labels(summary),
            "background": background,
            "vocabulary": vocabulary,
        }
        totals = {"words": words.counts(topic, len(background)), "tasks": topic.sum(axis=0)}
        return self.newcomers(self.finish(Parameters({}, shared), totals).shared, len(summary.workers))

    def newcomer(self, shared: Tables) -> Tables:
        count = len(shared["shares"])
        return {
            "expertise": np.full(count, PRIOR_MEAN),
            "claims": np.zeros(count),
            "accuracy": np.array(np.nan),
        }

    def _coin_posterior(
        self, parameters: Parameters, block: Block, words: Words, use_gold: bool
    ) -> CoinPosterior:
        """The states are topics by biases."""
        shared, logit = parameters.shared, self._skill.logit(parameters.workers["expertise"])
        log_topic = words.scores(np.log(shared["words"])) + np.log(shared["shares"])
        log_prior = (log_topic[..., None] + _LOG_WEIGHT).reshape(len(block), -1)
        return coin_posterior(
            block, logit.reshape(len(logit), -1), log_prior, float(shared["wrong"]), use_gold
        )

    def e_step(self, parameters: Parameters, block: Block) -> Statistics:
        words = Words.of(block, parameters.shared["vocabulary"])
        posterior = self._coin_posterior(parameters, block, words, use_gold=True)
        topic = np.einsum("jtb->jt", _by_topic(posterior.states))
        totals = {
            "words": words.counts(topic, len(parameters.shared["vocabulary"])),
            "tasks": topic.sum(axis=0),
        }
        sums = {"right": _by_topic(posterior.right), "claims": _by_topic(posterior.claims)}
        return Statistics(sums, totals | {"objective": posterior.evidence})

    def m_step(self, statistics: Tables, parameters: Parameters) -> Tables:
        right, claims = statistics["right"], statistics["claims"]
        return {
            "expertise": self._skill.improve(parameters.workers["expertise"], right, claims),
            "claims": claims.sum(axis=2),
            "accuracy": right.sum(axis=(1, 2)) / claims.sum(axis=(1, 2)),
        }

    def finish(self, parameters: Parameters, totals: Totals) -> Parameters:
        words, tasks = (
            totals["words"] + topics.word_prior(parameters.shared["background"]),
            totals["tasks"] + 1,
        )
        learned = {"words": words / words.sum(axis=0), "shares": tasks / tasks.sum()}
        return Parameters(parameters.workers, parameters.shared | learned)

    def objective(self, parameters: Parameters, totals: Totals) -> float:
        shared = parameters.shared
        text = (topics.word_prior(shared["background"]) * np.log(shared["words"])).sum()
        expertise = self._skill.log_prior(parameters.workers["expertise"]).sum()
        return float(totals["objective"] + text + np.log(shared["shares"]).sum() + expertise)

    def distance(self, before: Parameters, after: Parameters) -> float:
        return float(np.sqrt(np.mean((after.workers["expertise"] - before.workers["expertise"]) ** 2)))

    def truths(self, parameters: Parameters, block: Block) -> Columns:
        words = Words.of(block, parameters.shared["vocabulary"])
        posterior = self._coin_posterior(parameters, block, words, use_gold=False)
        return Candidates.of(block).choose_likeliest(block, posterior.belief)

    def describe_workers(self, parameters: Parameters, labels: NameIndex) -> Columns:
        workers = parameters.workers
        columns = {"accuracy": workers["accuracy"]}
        for topic in range(len(parameters.shared["shares"])):
            columns |= {f"{name}_{topic + 1}": workers[name][:, topic] for name in ("expertise", "claims")}
        return columns

    def describe(self, parameters: Parameters, labels: NameIndex) -> dict[str, Any]:
        shared = parameters.shared
        # A word marks a topic if it is common there, and more so than elsewhere.
        marks = shared["words"] * np.log(shared["words"] / shared["background"][:, None])
        top = np.argsort(-marks, axis=0, kind="stable")[:_TOP_WORDS].T
        described = [
            {
                "topic": n + 1,
                "share": float(share),
                "words": shared["vocabulary"][rows[marks[rows, n] > 0]].tolist(),
            }
            for n, (share, rows) in enumerate(zip(shared["shares"], top, strict=True))
        ]
        return {"topics": described}


def _by_topic(table: np.ndarray) -> np.ndarray:
    return table.reshape(len(table), -1, len(_BIAS))
