"""The solver's answers, against the KKT conditions in float64 and an interior-point solver."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, WidemarginWarning

from oracle import expansions, gram, kkt_violation, solve_qp
from samples import LAYOUTS, MACHINES, PSD_KERNELS, blobs, scores, stays_sparse, table


@st.composite
def fits(draw):
    """An estimator with its data, across machines, kernels, sizes, scales and input forms."""

    def pick(*options):
        return draw(st.sampled_from(options))

    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, features = pick(40, 300, 900), pick(2, 7, 40, 150)
    X = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < pick(1, 0.3))
    X = X[rng.integers(rows // 2, size=rows)] if pick(False, True) else X
    signal = X @ rng.normal(size=features)
    signal = signal / signal.std() + pick(0.2, 1) * rng.normal(size=rows)
    X = pick(np.asarray, np.float32, sp.csr_array)(X * pick(1, 1e-4, 30))

    model = pick(*MACHINES)(
        kernel=pick(*PSD_KERNELS, "sigmoid"), coef0=pick(0, 1), tol=pick(1e-3, 1e-5),
        shrinking=pick(True, False), cache_size=pick(200, 0.05),
    )  # fmt: skip
    choices = {"C": (0.1, 1, 100), "nu": (0.2, 0.4), "loss": ("hinge", "squared_hinge")}
    model.set_params(**{k: pick(*v) for k, v in choices.items() if k in model.get_params()})
    assume(model.kernel != "sigmoid" or getattr(model, "loss", "hinge") == "hinge")
    ranks = signal.argsort().argsort() * pick(2, 3) // rows
    y = ranks if isinstance(model, SVC | NuSVC) else signal
    return model, X, y, pick(None, rng.uniform(0.5, 2, rows))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(fits())
def test_tol_holds_when_the_conditions_are_recomputed_in_float64(fit):
    model, X, y, weights = fit
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WidemarginWarning)
        warnings.filterwarnings("ignore", "nu is too small|With this kernel and nu")
        model.fit(X, y, weights)
    assume(model.fit_status_ == 0)

    assert kkt_violation(model, X, y, weights) <= model.tol


@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-6, 1e-8])
@pytest.mark.parametrize(
    ("name", "C", "gamma"),
    [("spam.csv.gz", 1000, 0.5), ("spam.csv.gz", 100, 0.002), ("banana.csv.gz", 1000, 1)],
)
def test_tol_holds_on_real_data_with_outliers_and_large_coefficients(name, C, gamma, tol):
    X, y = table(name, standardise=True)

    model = SVC(C=C, gamma=gamma, tol=tol).fit(X[::2], y[::2])

    assert kkt_violation(model, X[::2], y[::2]) <= tol


def test_the_oracle_notices_a_model_that_is_not_optimal():
    X, y = blobs(rows=600)

    assert kkt_violation(SVC(tol=0.5).fit(X, y), X, y) > 0.01


def textbook_dual(model, K, y):
    """Return Q, linear, lower, upper and sums for unsigned multipliers, as the papers give them."""
    n, signs, everyone = len(y), 2.0 * y - 1, np.ones(len(y))
    signed = K * np.outer(signs, signs)
    if isinstance(model, OneClassSVM):
        return K, 0 * everyone, 0 * everyone, everyone, [(everyone, model.nu * n)]
    if isinstance(model, NuSVC):
        return signed, 0 * everyone, 0 * everyone, everyone, [(signs, 0), (everyone, model.nu * n)]
    if isinstance(model, SVC) and model.loss == "hinge":
        return signed, -everyone, 0 * everyone, model.C * everyone, [(signs, 0)]
    if isinstance(model, SVC):
        return (
            signed + np.eye(n) / model.C,
            -everyone,
            0 * everyone,
            np.inf * everyone,
            [(signs, 0)],
        )
    sides, both = np.repeat([1.0, -1.0], n), np.ones(2 * n)
    budget = [(both, model.C * model.nu * n)] if isinstance(model, NuSVR) else []
    linear = getattr(model, "epsilon", 0) - sides * np.tile(y, 2)
    return np.block([[K, -K], [-K, K]]), linear, 0 * both, model.C * both, [(sides, 0), *budget]


@pytest.mark.parametrize("kernel", PSD_KERNELS)
@pytest.mark.parametrize(
    "model", [*(m() for m in MACHINES), SVC(C=5, loss="squared_hinge")], ids=repr
)
def test_the_objective_is_that_of_an_independent_solver(model, kernel):
    X, y = blobs(rows=270, features=3)
    X += 2
    model.set_params(kernel=kernel, tol=1e-6).fit(X, y)
    Q, linear, lower, upper, sums = textbook_dual(model, gram(model, X, X), y)

    ((beta, _, _),) = expansions(model, X)
    alpha = np.abs(beta) if len(linear) == len(y) else np.concatenate([beta, -beta]).clip(0)
    if isinstance(model, NuSVC):
        alpha *= model.nu * len(y) / alpha.sum()

    best = solve_qp(Q, linear, lower, upper, sums)
    assert alpha @ Q @ alpha / 2 + linear @ alpha == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_weight_of_two_is_a_repeated_row_and_order_is_nothing(machine):
    X, y = blobs(rows=400)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, 400)
    repeated = rng.permutation(np.repeat(np.arange(400), counts))

    weighted = machine(gamma=0.5, tol=1e-7).fit(X, y, counts)

    assert_allclose(
        scores(weighted, X),
        scores(machine(gamma=0.5, tol=1e-7).fit(X[repeated], y[repeated]), X),
        atol=1e-4,
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("features", [1, 5, 33, 200])
@pytest.mark.parametrize("kernel", [*PSD_KERNELS, "sigmoid"])
@pytest.mark.filterwarnings("ignore::widemargin.WidemarginWarning")
def test_scores_are_the_documented_formula_in_float64(kernel, features, layout):
    rng = np.random.default_rng(0)
    X, rows = layout(rng.normal(size=(310, features))), layout(rng.normal(size=(77, features)))
    model = SVR(kernel=kernel, coef0=0.3).fit(X, rng.normal(size=310))

    expected = gram(model, rows, model.support_vectors_) @ model.dual_coef_.T + model.intercept_

    assert_allclose(model.predict(rows), np.ravel(expected), rtol=0, atol=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", PSD_KERNELS)
def test_predict_is_the_float64_vote_even_a_hair_from_the_boundary(kernel, layout):
    X, y = blobs(rows=600, features=40)
    model = SVC(kernel=kernel, C=100).fit(layout(X), y)
    low, high = (X[model.predict(layout(X)) == label][:100] for label in (0, 1))
    for _ in range(35):
        middle = (low + high) / 2
        above = model.decision_function(layout(middle))[:, None] >= 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)

    assert_array_equal(model.predict(layout(np.vstack([low, high]))), np.repeat([0, 1], 100))


@pytest.mark.parametrize("machine", MACHINES)
def test_precomputed_and_callable_kernels_give_the_built_in_model(machine):
    X, y = blobs(3, rows=420)
    built_in = machine(tol=1e-7).fit(X, y)
    K = gram(built_in, X, X)

    stored = machine(kernel="precomputed", tol=1e-7).fit(K, y)
    called = machine(kernel=lambda A, B: gram(built_in, A, B), tol=1e-7).fit(X, y)

    assert_allclose(scores(stored, K[:50]), scores(built_in, X[:50]), atol=1e-5)
    assert_allclose(scores(called, X[:50]), scores(built_in, X[:50]), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("machine", "change"),
    [
        (SVC, {"C": 1.2}),
        (SVC, {"C": 0.8}),
        (NuSVC, {"nu": 0.51}),
        (SVR, {"C": 1.1}),
        (NuSVR, {"nu": 0.49}),
        (OneClassSVM, {"nu": 0.505}),
    ],
)
def test_a_warm_start_reaches_the_same_optimum_in_fewer_steps(machine, change, classes):
    X, y = blobs(classes, rows=900, features=8)
    warm = machine(warm_start=True).fit(X, y)

    warm.set_params(**change).fit(X, y)

    cold = machine(**change).fit(X, y)
    assert kkt_violation(warm, X, y) <= warm.tol
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_warm_start_from_unrelated_data_is_harmless(machine):
    X, y = blobs(rows=400)
    rng = np.random.default_rng(0)
    model = machine(warm_start=True, gamma=2).fit(rng.normal(size=(400, 5)), rng.permutation(y))
    weights = rng.integers(0, 3, 400)

    assert kkt_violation(model.fit(X, y, weights), X, y, weights) <= model.tol
    assert kkt_violation(model.fit(X[:99], y[:99]), X[:99], y[:99]) <= model.tol


@pytest.mark.parametrize("machine", MACHINES)
def test_sparse_rows_that_repeat_are_merged_and_near_repeats_are_not(machine):
    rng = np.random.default_rng(0)
    words = rng.random((300, 12)) < 0.2
    X = words[rng.integers(300, size=1500)] * rng.choice([1, 1 + 1e-3, 2], (1500, 1))
    y = X[:, :4].sum(axis=1) + rng.normal(size=1500) > 1

    model = machine(gamma=0.5, tol=1e-5).fit(stays_sparse(X), y)

    assert kkt_violation(model, stays_sparse(X), y) <= 1e-5


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("longest", [255, 256])  # the most shared columns that a byte can count
@pytest.mark.parametrize("value", [1, -0.3])
def test_indicator_rows_reach_the_optimum_and_predict_any_rows(kernel, longest, value):
    rng = np.random.default_rng(0)
    cells = rng.random((700, 900)) < 0.02
    cells[:9] = np.arange(900) < longest
    X, y = sp.csr_array(value * cells), cells[:, :450].sum(axis=1) > cells[:, 450:].sum(axis=1)
    fresh = sp.vstack([X[:150], 2 * X[150:160], X[160:300]], format="csr")

    model = SVC(kernel=kernel, gamma=0.01, coef0=1).fit(X, y)

    assert kkt_violation(model, X, y) <= model.tol
    assert_array_equal(model.predict(fresh), model.decision_function(fresh) >= 0)
