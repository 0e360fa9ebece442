"""The estimators behave as scikit-learn's do, and work with its tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, WidemarginError

from oracle import dense
from samples import CLASSIFIERS, LAYOUTS, MACHINES, blobs, scores


def peer_of(machine):
    return getattr(sklearn.svm, machine.__name__)


def known_failures(estimator):
    """Checks that scikit-learn's own classes fail too; docs/scikit-learn.md gives the reasons."""
    failures = {}
    if getattr(estimator, "gamma", None) == "scale" and estimator.kernel == "rbf":
        for form in ("dense", "sparse"):
            failures[f"check_sample_weight_equivalence_on_{form}_data"] = "gamma ignores weights"
        if isinstance(estimator, NuSVC):
            failures["check_class_weight_classifiers"] = "nu keeps a boundary between the classes"
    return failures


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        *(machine() for machine in MACHINES),
        *(machine(gamma=0.3) for machine in MACHINES if machine is not NuSVC),
        NuSVC(gamma=0.3, nu=0.2),
        SVC(kernel="linear", loss="squared_hinge"),
        SVC(kernel="precomputed"),
        SVR(kernel="precomputed"),
        SVC(probability=True, random_state=0),
        LinearSVC(),
        LinearSVC(loss="hinge"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVR(),
    ],
    expected_failed_checks=known_failures,
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("machine", [*MACHINES, LinearSVC, LinearSVR])
def test_takes_every_parameter_with_the_same_default(machine):
    ours, theirs = (inspect.signature(cls).parameters for cls in (machine, peer_of(machine)))

    differing = {name for name in theirs if ours[name].default != theirs[name].default}

    assert differing <= {"probability"}
    machine(**peer_of(machine)().get_params()).fit(*blobs())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("machine", MACHINES)
def test_attributes_match_in_shape_type_sign_and_value(machine, kernel, classes, layout):
    X, y = blobs(classes, rows=360, features=4)
    X = layout(X + 1)
    if sp.issparse(X):
        X = sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)

    ours, theirs = (cls(kernel=kernel, tol=1e-8).fit(X, y) for cls in (machine, peer_of(machine)))

    names = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"]
    names += ["coef_"] * (kernel == "linear") + ["classes_", "class_weight_"] * (
        machine in CLASSIFIERS
    )
    for name in names:
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert (type(mine), mine.dtype, mine.shape) == (
            type(expected),
            expected.dtype,
            expected.shape,
        )
        # LIBSVM keeps its kernel values in float32, which limits the agreement.
        assert_allclose(dense(mine), dense(expected), atol=5e-3 * np.abs(dense(expected)).max())
    assert (ours.shape_fit_, ours.fit_status_) == (theirs.shape_fit_, theirs.fit_status_)
    assert type(ours.n_iter_) is type(theirs.n_iter_)
    expected = scores(theirs, X)
    assert_allclose(scores(ours, X), expected, atol=3e-4 * np.abs(expected).max())


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("machine", CLASSIFIERS)
def test_probabilities_match_up_to_the_draw_of_folds(machine, classes):
    X, y = blobs(classes, rows=900)

    ours, theirs = (
        cls(probability=True, random_state=0).fit(X, y) for cls in (machine, peer_of(machine))
    )

    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.01
    assert_allclose(ours.probA_, theirs.probA_, rtol=0.15)
    assert_allclose(ours.probB_, theirs.probB_, atol=0.15)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_work_in_a_search_over_a_pipeline(frame):
    X, y = blobs(3)
    rows, labels = frame({"width": X[:, 0], "height": 100 * X[:, 1]}), np.array(list("abc"))[y]

    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), cls()), {"svc__C": [0.01, 1, 100]}).fit(
            rows, labels
        )
        for cls in (SVC, sklearn.svm.SVC)
    )

    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.007
    )
    assert_array_equal(ours.predict(rows), theirs.predict(rows))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names_are_remembered(frame):
    X, y = blobs()
    model = SVC().fit(frame({"a": X[:, 0], "b": X[:, 1]}), y)

    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame({"b": X[:, 1], "a": X[:, 0]}))


@pytest.mark.parametrize("machine", CLASSIFIERS)
def test_the_calibrator_gives_what_it_gives_on_scikit_learn(machine):
    X, y = blobs(3)

    ours, theirs = (
        CalibratedClassifierCV(cls(tol=1e-6), ensemble=False).fit(X, y)
        for cls in (machine, peer_of(machine))
    )

    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def test_a_precomputed_kernel_is_cut_rightly_by_cross_validation():
    X, y = blobs()

    assert_array_equal(
        cross_val_score(SVC(kernel="precomputed"), X @ X.T, y),
        cross_val_score(SVC(kernel="linear"), X, y),
    )


def test_sample_weight_is_routed():
    X, y = blobs()
    weights = np.where(y == 0, 50.0, 1.0)

    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(SVC().set_fit_request(sample_weight=True)).fit(
            X, y, sample_weight=weights
        )

    assert_array_equal(routed.decision_function(X), SVC().fit(X, y, weights).decision_function(X))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pickle_predicts_the_same(layout):
    X, y = blobs(3)
    model = NuSVC(probability=True).fit(layout(X), y)

    copy = pickle.loads(pickle.dumps(model))

    assert_array_equal(copy.predict_proba(layout(X)), model.predict_proba(layout(X)))


@pytest.mark.parametrize("bad", [(), -7.5, float("nan"), "nonsense"], ids=repr)
@pytest.mark.parametrize("machine", MACHINES)
def test_every_parameter_is_checked_in_fit(machine, bad):
    for name in machine().get_params():
        if (name, bad) == ("coef0", -7.5):
            continue
        model = machine(**{name: bad})
        with pytest.raises(WidemarginError, match=f"The '{name}' parameter of {machine.__name__}"):
            model.fit(*blobs())
