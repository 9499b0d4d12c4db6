"""majority, dawid-skene and minimax-entropy, against cases on paper and plain references."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import mr_tbp
from mr_tbp.errors import InputError
from tests.label_crowds import accuracy, as_numbers, label_crowd, open_crowd, table

CONFUSION_MODELS = [mr_tbp.DawidSkene, mr_tbp.Consensus, mr_tbp.MinimaxEntropy]


def test_majority_on_paper():
    claims = table(
        *[("clear", worker, label) for worker, label in zip("abc", ["dog", "cat", "dog"], strict=True)],
        *[("tie", "a", "dog"), ("tie", "b", "cat")],
        # Saying it three times gives it no more weight.
        *[("loud", "a", "dog")] * 3,
        *[("loud", "b", "cat"), ("loud", "c", "cat")],
    )
    truths = mr_tbp.Majority().fit(claims).truths_
    assert truths["truth"].tolist() == ["dog", "cat", "cat"]
    assert truths["tied"].tolist() == [False, True, False]
    assert truths["confidence"].tolist() == pytest.approx([2 / 3, 1 / 2, 2 / 3])


def test_rounding_does_not_settle_a_tie():
    """Ten weights of a tenth add up to 0.9999999999999999."""
    rows = [("t", f"w{n}", label) for n in range(10) for label in ["a", *(f"x{n}{m}" for m in range(9))]]
    truths = mr_tbp.Majority().fit(table(*rows, ("t", "one", "b"))).truths_
    assert truths.loc["t", ["truth", "tied"]].tolist() == ["a", True]


def plain_dawid_skene(claims, classes, rounds, prior):
    task, worker, label = as_numbers(claims)
    posterior = np.zeros((task.max() + 1, classes))
    np.add.at(posterior, (task, label), 1)
    posterior /= posterior.sum(axis=1, keepdims=True)
    for _ in range(rounds):
        counts = np.tile(prior * np.where(np.eye(classes), 3.0, 1.0), (worker.max() + 1, 1, 1))
        np.add.at(counts, (worker, label), posterior[task])
        matrices = counts / counts.sum(axis=1, keepdims=True)
        joint = np.tile(posterior.sum(axis=0) + prior, (len(posterior), 1))
        np.multiply.at(joint, task, matrices[worker, label])
        posterior = joint / joint.sum(axis=1, keepdims=True)
    return posterior


@pytest.mark.parametrize(("classes", "prior"), [(2, 0), (3, 0), (5, 2)])
def test_dawid_skene_equals_a_plain_one(classes, prior):
    claims = label_crowd(800, 10, classes, slip=0.5, skill=(0.5, 0.8))[0]
    expected = plain_dawid_skene(claims, classes, 7, prior)
    truths = mr_tbp.DawidSkene(prior=prior, max_rounds=7, tol=0).fit(claims).truths_
    assert truths["truth"].tolist() == [f"c{n}" for n in expected.argmax(axis=1)]
    np.testing.assert_allclose(truths["confidence"], expected.max(axis=1), atol=1e-8)


def test_minimax_entropy_reaches_the_optimum_of_its_dual():
    claims, classes = label_crowd(40, 6, 3, per_task=5, hard=0.3)[0], 3
    task, worker, label = as_numbers(claims)
    alpha = 0.25 * classes**2
    beta, centre = alpha * 40 / 6, np.log(classes + 1) * 0.2 * np.eye(classes)

    def scores(vector):
        sigma, tau = np.split(vector.reshape(-1, classes, classes), [6])
        chances = log_softmax(centre + sigma[worker] + tau[task], axis=2)
        joint = np.zeros((40, classes))
        np.add.at(joint, task, chances[np.arange(len(task)), :, label])
        return joint, alpha / 2 * (sigma**2).sum() + beta / 2 * (tau**2).sum()

    def loss(vector):
        joint, penalty = scores(vector)
        return penalty - np.logaddexp.reduce(joint, axis=1).sum()

    start = np.concatenate([np.tile(np.eye(classes).ravel(), 6), np.zeros(40 * classes**2)])
    optimum = minimize(loss, start, method="L-BFGS-B", options={"maxfun": 10**5, "ftol": 1e-12}).x
    expected = softmax(scores(optimum)[0], axis=1)
    truths = mr_tbp.MinimaxEntropy(regularisation=0.25, tol=1e-7).fit(claims).truths_
    np.testing.assert_allclose(truths["confidence"], expected.max(axis=1), atol=5e-3)


@pytest.mark.parametrize("model", CONFUSION_MODELS)
def test_a_worker_who_swaps_labels_is_read_backwards(model):
    claims = label_crowd(600, 8, 3, skill=(0.8, 0.9))[0]
    swapped = pl.col("label").replace({"c0": "c1", "c1": "c0"})
    claims = claims.with_columns(label=pl.when(pl.col("worker") == "w0").then(swapped).otherwise("label"))
    # The class that wins is claimed by nobody in these claims.
    wins = "c0" if model is mr_tbp.Consensus else "c1"  # Without gold, the default never lets it.
    assert model().fit(claims).predict(table(("new", "w0", "c0")))["new"] == wins


@pytest.mark.parametrize("model", CONFUSION_MODELS)
def test_thousands_of_answers_build_no_matrices(model, tmp_path):
    claims, truths = open_crowd()
    assert claims["label"].n_unique() > 3000
    fitted = model().fit(claims)
    fitted.save(tmp_path / "saved.npz", truths=False)
    assert (tmp_path / "saved.npz").stat().st_size < 300_000
    assert (
        accuracy(fitted.truths_["truth"], truths)
        > accuracy(mr_tbp.Majority().fit_predict(claims), truths) + 0.02
    )
    assert not fitted.run_["learned"]["confusion_matrices"]
    if model is not mr_tbp.Consensus:
        assert fitted.run_["learned"]["wrong_answers_per_task"] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("model", CONFUSION_MODELS)
def test_twenty_classes_keep_their_matrices(model):
    claims, truths, _ = label_crowd(4000, 12, 20, slip=0.8)
    fitted = model().fit(claims)
    assert fitted.run_["learned"]["confusion_matrices"]
    assert (
        accuracy(fitted.truths_["truth"], truths)
        > accuracy(mr_tbp.Majority().fit_predict(claims), truths) + 0.05
    )


@pytest.mark.parametrize("model", [mr_tbp.DawidSkene, mr_tbp.Consensus])
@pytest.mark.parametrize("classes", [6, 20, 200])
def test_a_stream_learns_classes_that_come_late(model, classes, tmp_path):
    early = label_crowd(1500, 20, 3, seed=1, skill=(0.4, 0.9))[0]
    late, truths, _ = label_crowd(1500, 20, classes, seed=1, skill=(0.4, 0.9))
    early = early.with_columns(task="early " + pl.col("task"))
    model().fit(early).save(tmp_path)
    online = mr_tbp.load(tmp_path)
    for part in late.iter_slices(500):
        online.partial_fit(part)
    batch = accuracy(model().fit_predict(pl.concat([early, late])), truths)
    assert accuracy(online.predict(late), truths) >= batch - 0.015 > 0.87


@pytest.mark.parametrize(
    "make", [lambda: mr_tbp.DawidSkene(prior=-1), lambda: mr_tbp.MinimaxEntropy(regularisation=0)]
)
def test_bad_settings_are_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize("model", CONFUSION_MODELS)
def test_the_confusion_table_is_by_truth_and_then_label(model):
    """Every mistake goes to the next class."""
    rows = model().fit(label_crowd(2000, 8, 3, skill=(0.7, 0.8), slip=1)[0]).tables_["confusion"]
    assert list(rows.columns) == ["worker", "truth", "label", "probability"]
    assert rows.groupby(["worker", "truth"])["probability"].sum().tolist() == pytest.approx([1] * 24)
    mean = rows.groupby(["truth", "label"])["probability"].mean()
    assert mean["c0", "c1"] > 0.15 > 0.08 > mean["c1", "c0"]
