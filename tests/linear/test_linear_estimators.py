"""What users of the linear estimators see, beyond the optimum itself."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from widemargin import LinearSVC, LinearSVR, WidemarginError, l1_min_c

from samples import LAYOUTS, blobs, scores


@pytest.mark.parametrize("machine", [LinearSVC, LinearSVR])
def test_float32_is_read_in_place_and_gives_the_model_of_its_values(machine):
    X, y = blobs(rows=4000, features=150)
    single = X.astype(np.float32)
    single.flags.writeable = False
    expected = scores(machine().fit(single.astype(float), y), single.astype(float))

    tracemalloc.start()
    found = scores(machine().fit(single, y), single)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < single.nbytes / 2
    assert_array_equal(found, expected)


def test_wide_sparse_rows_with_64_bit_indices_give_the_dense_model():
    X, y = blobs(3, features=4)
    narrow = sp.csr_array(X)
    columns = np.array([0, 7, 1000, 999_999])
    wide = sp.csr_array(
        (narrow.data, columns[narrow.indices], narrow.indptr.astype(np.int64)), (len(X), 10**6)
    )
    assert wide.indices.dtype == np.int64

    model, dense = LinearSVC().fit(wide, y), LinearSVC().fit(X, y)

    assert np.count_nonzero(model.coef_) == dense.coef_.size
    assert_allclose(model.coef_[:, columns], dense.coef_, atol=1e-9)
    assert_allclose(model.decision_function(wide), dense.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("features", [2, 8, 21])
def test_a_score_is_the_dot_product_whatever_rows_come_with_it(features, layout):
    X, y = blobs(3, features=features)
    X = layout(X)
    model = LinearSVC().fit(X, y)

    together = model.decision_function(X)

    assert_allclose(together, X @ model.coef_.T + model.intercept_, atol=1e-12)
    assert_array_equal(together[:9], [model.decision_function(X[[k]])[0] for k in range(9)])


def test_assigned_weights_act_and_a_wrong_shape_is_refused():
    X, y = blobs()
    model = LinearSVC().fit(X, y)

    model.coef_, model.intercept_ = np.array([[0, 2]]), 1.0
    assert_allclose(model.sparsify().decision_function(X), 2 * X[:, 1] + 1)

    model.coef_ = np.ones((1, 3))
    with pytest.raises(WidemarginError, match=r"shapes \(1, 3\) .* needs \(1, 2\)"):
        model.predict(X)


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_without_weight_is_kept_but_never_predicted(multi_class, class_weight):
    X, y = blobs(4)
    anywhere = 100 * np.random.default_rng(0).normal(size=(500, 2))
    model = LinearSVC(multi_class=multi_class, class_weight=class_weight)
    expected = model.fit(X[y != 1], y[y != 1]).decision_function(X)

    model.fit(X, y, sample_weight=y != 1)

    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert set(model.predict(anywhere)) == {0, 2, 3}
    assert_allclose(np.delete(model.decision_function(X), 1, axis=1), expected, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge"),
        LinearSVC(penalty="l1"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVR(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_rows_of_zeros_give_the_zero_model(model, layout):
    model.set_params(fit_intercept=False).fit(layout(np.zeros((6, 2))), np.arange(6) % 3)

    assert not model.coef_.any()
    assert model.duality_gap_ == pytest.approx(0, abs=1e-9)


def test_a_time_limit_leaves_a_model_and_a_warning():
    X, y = blobs()

    with pytest.warns(ConvergenceWarning, match="ran out of time"):
        model = LinearSVC(loss="hinge", time_limit=1e-9).fit(X, y)

    assert model.score(X, y) > 0.8


def test_an_objective_that_overflows_is_refused():
    with pytest.raises(WidemarginError, match="overflows float64"):
        LinearSVC(C=1e300).fit(*blobs(), sample_weight=np.full(200, 1e100))


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_weights_that_overflow_are_refused_by_row():
    with pytest.raises(WidemarginError, match="weight of row 1 times that of its class"):
        LinearSVC(class_weight={1: 1e300}).fit(*blobs(), sample_weight=np.full(200, 1e100))


def test_verbose_draws_a_bar(capsys):
    LinearSVR(verbose=1).fit(*blobs())

    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept_scaling", [1, 500])
def test_l1_min_c_is_where_the_first_weight_appears(classes, layout, intercept_scaling):
    X, y = blobs(classes, rows=101)
    model = LinearSVC(penalty="l1", intercept_scaling=intercept_scaling, tol=1e-9)

    C = l1_min_c(layout(X), y, intercept_scaling=intercept_scaling)

    assert pytest.approx(sklearn.svm.l1_min_c(X, y, intercept_scaling=intercept_scaling)) == C
    for factor in (0.999, 1.001):
        model.set_params(C=factor * C).fit(X, y)
        assert (model.coef_.any() or model.intercept_.any()) == (factor > 1)


def test_l1_min_c_names_a_bad_parameter():
    with pytest.raises(WidemarginError, match="'loss' parameter of l1_min_c"):
        l1_min_c(*blobs(), loss="hinge")
