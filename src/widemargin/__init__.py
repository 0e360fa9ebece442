"""Large-margin learning: fast support vector machines with error certificates."""

from importlib import import_module
from typing import TYPE_CHECKING

from widemargin.errors import (
    CannotCertifyError,
    NotSeparableError,
    WidemarginError,
    WidemarginWarning,
)

if TYPE_CHECKING:
    from widemargin.bounds.planning import rows_needed
    from widemargin.certificates.certificate import Certificate
    from widemargin.estimators.certified import Certified
    from widemargin.estimators.certify import certify
    from widemargin.estimators.one_class import OneClassSVM
    from widemargin.estimators.search import SVCSearch
    from widemargin.estimators.svc import SVC, NuSVC
    from widemargin.estimators.svr import SVR, NuSVR

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "SVR",
    "CannotCertifyError",
    "Certificate",
    "Certified",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SVCSearch",
    "WidemarginError",
    "WidemarginWarning",
    "certify",
    "rows_needed",
]

# Imported on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "SVC": "estimators.svc",
    "NuSVC": "estimators.svc",
    "SVR": "estimators.svr",
    "NuSVR": "estimators.svr",
    "OneClassSVM": "estimators.one_class",
    "SVCSearch": "estimators.search",
    "Certified": "estimators.certified",
    "certify": "estimators.certify",
    "Certificate": "certificates.certificate",
    "rows_needed": "bounds.planning",
}

if not TYPE_CHECKING:  # a type checker would take every misspelt name for a lazy one

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
