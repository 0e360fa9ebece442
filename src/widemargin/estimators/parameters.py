"""What each parameter may be. Checked in `fit`, as scikit-learn does."""

import math
import secrets
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from widemargin.errors import ParameterError
from widemargin.kernels.kernel import KERNEL_NAMES


class Rule(NamedTuple):
    """A test, and the words for what passes it."""

    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}", lambda x: self.accepts(x) or other.accepts(x)
        )


def _number(interval: str, inside: Callable[[Any], bool]) -> Rule:
    return Rule(
        f"a float in the range {interval}",
        lambda x: isinstance(x, float | int | Real) and inside(x),
    )


def _integer(wording: str, inside: Callable[[Any], bool]) -> Rule:
    return Rule(f"an int {wording}", lambda x: isinstance(x, int | Integral) and inside(x))


def _one_of(*options: str) -> Rule:
    wording = f"a str among {{{', '.join(map(repr, options))}}}"
    return Rule(wording, lambda x: isinstance(x, str) and x in options)


def _list_of(rule: Rule) -> Rule:
    def accepts(values: Any) -> bool:
        is_list = isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) == 1
        return is_list and len(values) > 0 and all(map(rule.accepts, values))

    return Rule(f"a non-empty list, each entry {rule.wording},", accepts)


_NONE = Rule("None", lambda x: x is None)
_BOOLEAN = Rule("a bool", lambda x: isinstance(x, bool | np.bool_))
_POSITIVE = _number("(0.0, inf)", lambda x: 0 < x < math.inf)
_NOT_NEGATIVE = _number("[0.0, inf)", lambda x: 0 <= x < math.inf)

RULES: Mapping[str, Rule] = {
    "C": _number("(0.0, inf]", lambda x: x > 0),
    "nu": _number("(0.0, 1.0]", lambda x: 0 < x <= 1),
    "epsilon": _NOT_NEGATIVE,
    "loss": _one_of("hinge", "squared_hinge"),
    "kernel": _one_of(*KERNEL_NAMES) | Rule("a callable", callable),
    "degree": _integer("in the range [0, 2**31)", lambda x: 0 <= x < 2**31),
    "gamma": _one_of("scale", "auto") | _NOT_NEGATIVE,
    "coef0": _number("(-inf, inf)", math.isfinite),
    "shrinking": _BOOLEAN,
    # "deprecated" is scikit-learn's default, so it arrives with parameters copied from there.
    "probability": Rule("a bool", (_BOOLEAN | _one_of("deprecated")).accepts),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "class_weight": _one_of("balanced") | Rule("a dict", lambda x: isinstance(x, dict)) | _NONE,
    "verbose": _BOOLEAN | _integer("in the range [0, inf)", lambda x: x >= 0),
    "max_iter": _integer("in the range [-1, inf)", lambda x: x >= -1),
    "decision_function_shape": _one_of("ovr", "ovo"),
    "break_ties": _BOOLEAN,
    "decision_rule": _one_of("vote", "probability"),
    "random_state": _integer("in the range [0, 2**32)", lambda x: 0 <= x < 2**32)
    | Rule("a RandomState", lambda x: isinstance(x, np.random.RandomState))
    | _NONE,
    "n_jobs": _integer("other than 0", lambda x: x != 0) | _NONE,
    "time_limit": _number("(0.0, inf]", lambda x: x > 0) | _NONE,
    "warm_start": _BOOLEAN,
    "Cs": _list_of(_POSITIVE) | _NONE,
    "gammas": _list_of(_NOT_NEGATIVE) | _NONE,
    "criterion": _one_of("cv", "span", "radius-margin", "bound"),
    "refit": _BOOLEAN | Rule("a str", lambda x: isinstance(x, str)),
    "delta": _number("(0.0, 1.0)", lambda x: 0 < x < 1),
    "method": _one_of("holdout", "disagreement", "support-vectors", "pac-bayes"),
}


def check_parameter(estimator: object, name: str) -> Any:
    """Return the estimator's parameter, or refuse it."""
    value = getattr(estimator, name)
    if not RULES[name].accepts(value):
        raise ParameterError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {RULES[name].wording}. "
            f"Got {value!r} instead."
        )
    return value


def check_parameters(estimator: object) -> None:
    """Refuse the first parameter that breaks its rule."""
    for name in vars(estimator):
        if name in RULES:
            check_parameter(estimator, name)


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """Return a seed. None gives fresh entropy, so that NumPy's global state is left alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return secrets.randbits(32) if random_state is None else int(random_state)
