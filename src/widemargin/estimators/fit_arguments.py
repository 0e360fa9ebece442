"""Hands the arguments of a wrapper's `fit` on to the estimator inside."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from widemargin.data.arrays import Indices
from widemargin.estimators.any_classifier import take
from widemargin.estimators.inputs import count_rows


def name_for_groups(estimator: Any) -> str | None:
    """Return the argument of `fit` by which groups reach an inner search, if there is one."""
    if has_fit_parameter(estimator, "groups"):
        return "groups"
    if get_config()["enable_metadata_routing"]:
        return "groups" if get_routing_for_object(estimator).consumes("fit", ["groups"]) else None
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        name = name_for_groups(last)
        return name and f"{step}__{name}"
    is_search = hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")
    return "groups" if is_search else None


def for_rows(arguments: dict[str, Any], chosen: Indices, rows: int) -> dict[str, Any]:
    """Return the arguments, with those that have an entry for each row cut to the chosen rows."""

    def has_rows(value: Any) -> bool:
        return (
            not isinstance(value, str | dict)
            and hasattr(value, "__len__")
            and count_rows(value) == rows
        )

    return {
        name: take(value, chosen) if has_rows(value) else value for name, value in arguments.items()
    }
