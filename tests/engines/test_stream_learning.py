"""What a stream learns, through `partial_fit` and the engine."""

import io
from collections import Counter

import numpy as np
import polars as pl
import pytest

import mr_tbp
from mr_tbp import catalog
from mr_tbp.engines.online import learner as learner_module
from mr_tbp.engines.online.engine import Batch, Closing, Online
from mr_tbp.engines.online.learner import Learner
from mr_tbp.storage.fit import Fit
from tests.label_crowds import accuracy, label_crowd
from tests.models.test_tbp_paper import A, B, expectations
from tests.streams import flipping_crowd, interleaved, state_of
from tests.support import crowd, rmse


@pytest.fixture
def short_warm_up(monkeypatch):
    """So that small crowds reach the mini-batches."""
    monkeypatch.setattr(learner_module, "WARM_UP_CLAIMS", 2048)


def algorithm_3(tasks, start_precision):
    levels = range(len(start_precision))
    workers = {i for claims in tasks for i in claims}
    pi, s0 = [1 / len(levels) for _ in levels], [0.0 for _ in levels]
    h, s1, s2, s3 = ({i: [0.0 for _ in levels] for i in workers} for _ in range(4))
    lam, count = {i: list(start_precision) for i in workers}, Counter()
    for j, claims in enumerate(tasks, 1):
        alpha, beta, zeta = expectations(claims, pi, h, lam)
        s0 = [(1 - j**-0.6) * s0[k] + j**-0.6 * alpha[k] for k in levels]
        if j > 20:
            pi = s0
        for i, x in claims.items():
            count[i] += 1
            rho = count[i] ** -0.6
            for k in levels:
                # Equation (17).
                s1[i][k] = (1 - rho) * s1[i][k] + rho * alpha[k]
                s2[i][k] = (1 - rho) * s2[i][k] + rho * (alpha[k] * x - beta[k])
                s3[i][k] = (1 - rho) * s3[i][k] + rho * (alpha[k] * x**2 - 2 * beta[k] * x + zeta[k])
                if count[i] > 20:  # Equation (18).
                    h[i][k] = s2[i][k] / s1[i][k]
                    squares = s1[i][k] * h[i][k] ** 2 - 2 * s2[i][k] * h[i][k] + s3[i][k]
                    lam[i][k] = (s1[i][k] / 2 + A - 1) / (squares / 2 + B)
    return [sum(expectations(claims, pi, h, lam)[1]) for claims in tasks], h, lam


@pytest.mark.parametrize(("levels", "rows_per_call"), [(3, 6000), (3, 42), (1, 600), (5, 600)])
def test_the_paper_model_equals_algorithm_3(levels, rows_per_call):
    claims, _ = crowd(tasks=400, workers=15, per_task=6, seed=levels)
    tasks = [dict(part.select("worker", "label").rows()) for part in claims.partition_by("task")]
    # The paper gives no start. Ours is the batch start on the first 20 tasks.
    start = mr_tbp.TBPPaper(levels=levels, max_rounds=0, tol=0).fit(claims[:120]).workers_.iloc[0]
    truths, h, lam = algorithm_3(tasks, [start[f"noise_{k + 1}"] ** -2 for k in range(levels)])

    model = mr_tbp.TBPPaper(levels=levels, round=False)
    for part in claims.iter_slices(rows_per_call):
        model.partial_fit(part)
    assert model.predict(claims).tolist() == pytest.approx(truths, abs=1e-9)
    for worker, row in model.workers_.iterrows():
        assert [row[f"bias_{k + 1}"] for k in range(levels)] == pytest.approx(h[worker], abs=1e-9)
        assert [row[f"noise_{k + 1}"] ** -2 for k in range(levels)] == pytest.approx(lam[worker], rel=1e-9)


def test_one_pass_comes_close_to_the_batch_fit(monkeypatch):
    monkeypatch.setattr(learner_module, "WARM_UP_CLAIMS", 32768)
    claims, truths = crowd("syn1")
    batch, model, live = rmse(mr_tbp.TBP().fit_predict(claims), truths), mr_tbp.TBP(), []
    for part in claims.iter_slices(500):
        live.append(model.partial_fit(part).truths_["truth"].to_numpy())
    assert rmse(model.predict(claims), truths) < 1.02 * batch
    assert np.sqrt(np.mean((np.concatenate(live) - truths["truth"].to_numpy()) ** 2)) < 1.05 * batch


def run_engine(folder, claims, name, half_life, cuts, restart):
    folder.mkdir()
    kind = "numeric" if claims["label"].dtype == pl.Float64 else "categorical"
    closing = Closing(claims_per_task=4, max_open=150)
    engine = Online(Learner(catalog.create(name, {}), kind, half_life, False), closing, folder, None, 0.0)
    printed = []
    for start, stop in zip([0, *cuts], [*cuts, len(claims)], strict=True):
        printed += [truths() for truths in engine.add(Batch.of(claims[start:stop]), 0.0, live=restart)]
        if restart and stop % 3 == 0:
            engine.as_fit().write(saved := io.BytesIO())
            engine.ledger.close()
            fit = Fit.read(saved)
            engine = Online(Learner.of(fit, half_life), closing, folder, fit, 0.0)
    printed += [truths() for truths in engine.end()]
    engine.ledger.close()
    return engine.as_fit(), pl.concat(printed).unique("task", keep="last")


@pytest.mark.parametrize(
    ("name", "half_life"),
    [
        ("tbp", None),
        ("tbp", 80),
        ("tbp-paper", None),
        ("consensus", None),
        ("dawid-skene", 80),
        ("median", None),
    ],
)
def test_learning_does_not_depend_on_chunks_or_restarts(tmp_path, short_warm_up, name, half_life):
    if "numeric" in catalog.entry(name).kinds:
        claims = crowd(tasks=700, workers=40, per_task=6)[0].cast({"label": pl.Float64})
    else:
        claims = label_crowd(tasks=700, per_task=6)[0]
        claims[4000, "label"] = "a late class"
    claims = interleaved(claims, 300).with_columns(
        label=pl.when(pl.int_range(pl.len()) % 17 > 0).then("label")
    )
    cuts = [1, 2, 3, *np.unique(np.random.default_rng(0).integers(4, len(claims), 40)).tolist()]

    whole, _ = run_engine(tmp_path / "whole", claims, name, half_life, [], restart=False)
    pieces, printed = run_engine(tmp_path / "pieces", claims, name, half_life, cuts, restart=True)
    assert state_of(pieces) == state_of(whole)
    assert whole.notes["counts"]["late_claims"] > 1000
    # Though most tasks closed in parts, each claim was learned once, and is in its task's last truth.
    given = claims.drop_nulls("label")
    assert dict(zip(whole.workers.names, whole.worker_claims, strict=True)) == Counter(given["worker"])
    assert dict(printed.select("task", "claims").rows()) == Counter(given["task"])


@pytest.mark.parametrize("name", ["TBP", "TBPPaper"])
@pytest.mark.parametrize(("half_life", "bias"), [(50, 40.0), (200, 6.0)])
def test_a_flipped_bias_is_followed_within_three_half_lives(name, half_life, bias):
    before, after = flipping_crowd(3000, 3 * half_life * 4, bias=bias)

    def share_followed(model):
        return 0.5 - model.partial_fit(after).workers_.loc["w0", "bias"] / bias / 2

    estimator = getattr(mr_tbp, name)
    assert share_followed(estimator(half_life=half_life).partial_fit(before)) > 0.8
    assert share_followed(estimator(half_life=half_life).fit(before)) > 0.8


def test_without_a_half_life_the_past_still_counts():
    before, after = flipping_crowd(3000, 300)
    assert mr_tbp.TBP().partial_fit(before).partial_fit(after).workers_.loc["w0", "bias"] > 5


def test_a_batch_fit_is_continued_and_new_workers_are_learned(tmp_path):
    claims, truths = crowd(tasks=3000, workers=30)
    first = claims[:15000].filter(pl.col("worker") != "w2")
    mr_tbp.TBP().fit(first).save(tmp_path)
    model = mr_tbp.load(tmp_path).partial_fit(claims[15000:])
    assert model.workers_["claims"].sum() == len(first) + 15000
    assert model.truths_.index.tolist() == truths["task"][1500:].to_list()
    batch = mr_tbp.TBP().fit(claims)
    assert rmse(model.predict(claims), truths) < 1.02 * rmse(batch.truths_["truth"], truths)
    assert model.workers_.loc["w2", "bias_1"] == pytest.approx(batch.workers_.loc["w2", "bias_1"], abs=1)


def test_saving_between_calls_changes_nothing(tmp_path, short_warm_up):
    claims, _ = crowd(tasks=400, workers=20)
    kept = mr_tbp.TBP(half_life=100)
    kept.partial_fit(claims[:500]).save(tmp_path)
    for part in claims[500:].iter_slices(700):
        kept.partial_fit(part)
        mr_tbp.load(tmp_path).partial_fit(part).save(tmp_path)
    assert mr_tbp.load(tmp_path).workers_.equals(kept.workers_)


def test_a_name_used_again_in_another_call_is_another_task():
    claims, _ = crowd(tasks=100, workers=10)
    again = claims.with_columns(pl.col("label") + 1000)
    model = mr_tbp.TBP().partial_fit(claims).partial_fit(again)
    assert model.workers_["claims"].sum() == 2000
    assert model.truths_["truth"].min() > 950


def test_an_absurd_claim_does_not_poison_the_stream(short_warm_up):
    claims, truths = crowd(tasks=1500, workers=20)
    spoiled = claims.cast({"label": pl.Float64})
    spoiled[5000, "label"], spoiled[9000, "label"] = 1e100, -1e100
    clean, poisoned = (mr_tbp.TBP().partial_fit(given).predict(claims) for given in (claims, spoiled))
    assert rmse(poisoned, truths) == pytest.approx(rmse(clean, truths), rel=0.01)


@pytest.mark.parametrize("name", ["DawidSkene", "Consensus"])
def test_categories_are_learned_and_a_class_may_come_late(short_warm_up, name):
    claims, truths, _ = label_crowd(tasks=6000, classes=4, slip=0.5)
    early = claims[:10000].filter(pl.col("label").ne("c1").all().over("task"))
    model = getattr(mr_tbp, name)().partial_fit(early)
    for part in claims[10000:].iter_slices(2000):
        model.partial_fit(part)
    batch, vote = (accuracy(kind().fit_predict(claims), truths) for kind in (type(model), mr_tbp.Majority))
    assert accuracy(model.predict(claims), truths) > max(batch - 0.015, vote + 0.02)


def test_mistakes_are_named():
    claims, _ = crowd(tasks=10)
    with pytest.raises(mr_tbp.InputError, match="needs all the claims at once"):
        mr_tbp.TBPOriginal().partial_fit(claims)
    with pytest.raises(mr_tbp.InputError, match="half-life"):
        mr_tbp.TBP(half_life=0).partial_fit(claims)
    with pytest.raises(mr_tbp.InputError, match="blank"):
        mr_tbp.TBP().partial_fit(claims.with_columns(label=pl.lit(None, pl.Float64)))
