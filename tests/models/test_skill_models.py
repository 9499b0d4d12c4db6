"""glad and faitcrowd."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import norm

import mr_tbp
from mr_tbp.errors import InputError
from tests.label_crowds import accuracy, as_numbers, assign, claims_frame, label_crowd, table


def test_glad_reaches_the_mode_of_a_plain_posterior():
    claims = label_crowd(60, 6, 4, per_task=3, hard=0.3)[0]
    task, worker, label = as_numbers(claims)
    grid = np.linspace(-5, 5, 101)

    def joint(ability):
        right = expit(ability[worker, None] * np.exp(0.5 * grid))[:, None]
        chances = np.where((label[:, None] == np.arange(4))[..., None], right, (1 - right) / 3)
        products = np.ones((60, 4, 1)) * norm.pdf(grid)
        np.multiply.at(products, task, chances)
        return products.sum(axis=2)

    mode = minimize(lambda x: ((x - 1) ** 2).sum() / 2 - np.log(joint(x).sum(axis=1)).sum(), np.ones(6)).x
    fitted = mr_tbp.GLAD(tol=1e-7).fit(claims)
    np.testing.assert_allclose(fitted.workers_["ability"], mode, atol=1e-3)
    chosen = fitted.truths_["truth"].str[1:].astype(int)
    expected = joint(mode)[np.arange(60), chosen] / joint(mode).sum(axis=1)
    np.testing.assert_allclose(fitted.truths_["confidence"], expected, atol=1e-3)


def test_glad_recovers_planted_ability():
    random = np.random.default_rng(0)
    truth, ability, ease = (
        random.integers(3, size=3000),
        random.normal(1, 1, 30),
        random.lognormal(0, 0.5, 3000),
    )
    task, worker = assign(random, 3000, 30, 7)
    wrong = random.random(len(task)) > expit(ability[worker] * ease[task])
    claims = claims_frame(task, worker, (truth[task] + wrong * random.integers(1, 3, len(task))) % 3)
    found = mr_tbp.GLAD().fit(claims).workers_.loc[[f"w{n}" for n in range(30)], "ability"]
    assert np.sqrt(np.mean((found - ability) ** 2)) < 0.2


def test_faitcrowd_recovers_the_tutorials_six_questions():
    """From Gao et al.'s tutorial on truth discovery. The vote gets q3 wrong, and ties on q5."""
    answers = {"q1": "121", "q2": "212", "q3": "122", "q4": "122", "q5": "2 1", "q6": "122"}
    claims = table(*((q, f"u{n}", x) for q, row in answers.items() for n, x in enumerate(row, 1) if x != " "))
    text = pl.DataFrame({"task": list(answers), "text": ["a b", "b c", "a c", "d e", "e f", "d f"]})
    fitted = mr_tbp.FaitCrowd(type="categorical").fit(claims, task_text=text)
    assert "".join(fitted.truths_["truth"]) == "121212"
    topics = {"".join(sorted(topic["words"])): topic["topic"] for topic in fitted.run_["learned"]["topics"]}
    assert topics.keys() == {"abc", "def"}
    first, second = (fitted.workers_[f"expertise_{topics[words]}"] for words in ("abc", "def"))
    assert first["u1"] > first["u3"] > first["u2"]
    assert second["u1"] < 0 < min(second["u2"], second["u3"])


def topical_crowd(words, tasks=900):
    """Worker n is an expert on topic n % 3, and little better than a guess on the others."""
    random = np.random.default_rng(0)
    truth, topic = random.integers(4, size=tasks), random.integers(3, size=tasks)
    task, worker = assign(random, tasks, 30, 6)
    wrong = random.random(len(task)) > np.where(worker % 3 == topic[task], 0.95, 0.35)
    claims = claims_frame(task, worker, (truth[task] + wrong * random.integers(1, 4, len(task))) % 4)
    names = claims["task"].unique(maintain_order=True)
    truths = pl.DataFrame({"task": names, "truth": [f"c{n}" for n in truth]})
    return claims, truths, pl.DataFrame({"task": names, "text": [words(random, n) for n in topic]})


def spaced(random, topic):
    own = [f"{('Sport', 'law', 'música')[topic]}{n}" for n in random.integers(40, size=5)]
    return f"What is the {', '.join(own)} of common{random.integers(30)}?"


def unspaced(random, topic):
    return "".join(chr(0x4E00 + 30 * topic + n) for n in random.integers(30, size=6))


@pytest.mark.parametrize("words", [spaced, unspaced])
def test_faitcrowd_finds_planted_topics_and_experts(words):
    claims, truths, text = topical_crowd(words)
    fitted = mr_tbp.FaitCrowd().fit(claims, task_text=text)
    assert len(fitted.run_["learned"]["topics"]) == 3
    best = fitted.workers_.filter(like="expertise").idxmax(axis=1)
    assert len(set(zip(best.index.str[1:].astype(int) % 3, best, strict=True))) == best.nunique() == 3
    assert (
        accuracy(fitted.truths_["truth"], truths) > accuracy(mr_tbp.GLAD().fit_predict(claims), truths) + 0.1
    )


def test_faitcrowd_takes_a_number_of_topics_and_tasks_without_text():
    claims, truths, text = topical_crowd(spaced)
    fitted = mr_tbp.FaitCrowd(topics=4).fit(claims, task_text=text[:600])
    assert len(fitted.run_["learned"]["topics"]) == 4
    assert accuracy(fitted.truths_["truth"], truths) > 0.85


def test_faitcrowd_without_text_says_so(caplog):
    fitted = mr_tbp.FaitCrowd().fit(label_crowd(50)[0])
    assert "`task_text`" in caplog.text
    assert len(fitted.run_["learned"]["topics"]) == 1


@pytest.mark.parametrize(
    ("model", "setting"), [("GLAD", "ability_spread"), ("GLAD", "difficulty_spread"), ("FaitCrowd", "topics")]
)
def test_bad_settings_are_refused(model, setting):
    with pytest.raises(InputError, match=setting):
        getattr(mr_tbp, model)(**{setting: 0})
