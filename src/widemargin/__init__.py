"""Large-margin learning: fast support vector machines with error certificates."""

from importlib import import_module
from typing import TYPE_CHECKING

from widemargin.errors import (
    CannotCertifyError,
    InputError,
    NotSeparableError,
    ParameterError,
    WidemarginError,
    WidemarginWarning,
)

if TYPE_CHECKING:
    from widemargin import capacity, figures, luckiness
    from widemargin.bounds.catalogue import formula, formulas, sample_size
    from widemargin.bounds.planning import rows_needed
    from widemargin.certificates.certificate import Certificate
    from widemargin.estimators.bayes import BayesPointMachine, GaussianProcessClassifier
    from widemargin.estimators.boosting import DOOM, AdaBoost
    from widemargin.estimators.certified import Certified
    from widemargin.estimators.certify import certify
    from widemargin.estimators.displays import (
        BoundaryDisplay,
        ClassBoundsDisplay,
        ConfusionDisplay,
        ImportanceDisplay,
        MarginDisplay,
        SearchDisplay,
        SRMDisplay,
        TreeDisplay,
    )
    from widemargin.estimators.explain import explain
    from widemargin.estimators.gap_tolerant import GapTolerantClassifier
    from widemargin.estimators.linear import LinearSVC, LinearSVR, l1_min_c
    from widemargin.estimators.low_rank import LowRankSVC
    from widemargin.estimators.lp_machine import LPMachine
    from widemargin.estimators.one_class import OneClassSVM
    from widemargin.estimators.perceptron import KernelPerceptron
    from widemargin.estimators.perceptron_tree import PerceptronTree
    from widemargin.estimators.search import SVCSearch
    from widemargin.estimators.srm import MarginSRMClassifier, SRMClassifier
    from widemargin.estimators.storage import load, save
    from widemargin.estimators.svc import SVC, NuSVC
    from widemargin.estimators.svr import SVR, NuSVR
    from widemargin.explanation.result import Explanation

__version__ = "0.1.0"

__all__ = [
    "DOOM",
    "SVC",
    "SVR",
    "AdaBoost",
    "BayesPointMachine",
    "BoundaryDisplay",
    "CannotCertifyError",
    "Certificate",
    "Certified",
    "ClassBoundsDisplay",
    "ConfusionDisplay",
    "Explanation",
    "GapTolerantClassifier",
    "GaussianProcessClassifier",
    "ImportanceDisplay",
    "InputError",
    "KernelPerceptron",
    "LPMachine",
    "LinearSVC",
    "LinearSVR",
    "LowRankSVC",
    "MarginDisplay",
    "MarginSRMClassifier",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "ParameterError",
    "PerceptronTree",
    "SRMClassifier",
    "SRMDisplay",
    "SVCSearch",
    "SearchDisplay",
    "TreeDisplay",
    "WidemarginError",
    "WidemarginWarning",
    "capacity",
    "certify",
    "explain",
    "figures",
    "formula",
    "formulas",
    "l1_min_c",
    "load",
    "luckiness",
    "rows_needed",
    "sample_size",
    "save",
]

# Imported on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "SVC": "estimators.svc",
    "NuSVC": "estimators.svc",
    "SVR": "estimators.svr",
    "NuSVR": "estimators.svr",
    "OneClassSVM": "estimators.one_class",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "l1_min_c": "estimators.linear",
    "LowRankSVC": "estimators.low_rank",
    "KernelPerceptron": "estimators.perceptron",
    "GapTolerantClassifier": "estimators.gap_tolerant",
    "LPMachine": "estimators.lp_machine",
    "AdaBoost": "estimators.boosting",
    "DOOM": "estimators.boosting",
    "PerceptronTree": "estimators.perceptron_tree",
    "BayesPointMachine": "estimators.bayes",
    "GaussianProcessClassifier": "estimators.bayes",
    "TreeDisplay": "estimators.displays",
    "SVCSearch": "estimators.search",
    "Certified": "estimators.certified",
    "certify": "estimators.certify",
    "load": "estimators.storage",
    "save": "estimators.storage",
    "BoundaryDisplay": "estimators.displays",
    "ClassBoundsDisplay": "estimators.displays",
    "ConfusionDisplay": "estimators.displays",
    "ImportanceDisplay": "estimators.displays",
    "MarginDisplay": "estimators.displays",
    "SearchDisplay": "estimators.displays",
    "formula": "bounds.catalogue",
    "formulas": "bounds.catalogue",
    "sample_size": "bounds.catalogue",
    "explain": "estimators.explain",
    "Explanation": "explanation.result",
    "SRMClassifier": "estimators.srm",
    "MarginSRMClassifier": "estimators.srm",
    "SRMDisplay": "estimators.displays",
    "Certificate": "certificates.certificate",
    "rows_needed": "bounds.planning",
}

if not TYPE_CHECKING:  # a type checker would take every misspelt name for a lazy one

    def __getattr__(name: str) -> object:
        if name in ("capacity", "figures", "luckiness"):
            return import_module(f"widemargin.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
