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


def number(interval: str, inside: Callable[[Any], bool]) -> Rule:
    """Return the rule for a number in an interval."""
    return Rule(
        f"a float in the range {interval}",
        lambda x: isinstance(x, float | int | Real) and inside(x),
    )


def integer(wording: str, inside: Callable[[Any], bool]) -> Rule:
    """Return the rule for some of the integers."""
    return Rule(f"an int {wording}", lambda x: isinstance(x, int | Integral) and inside(x))


def one_of(*options: str) -> Rule:
    """Return the rule for a choice of names."""
    wording = f"a str among {{{', '.join(map(repr, options))}}}"
    return Rule(wording, lambda x: isinstance(x, str) and x in options)


def list_of(rule: Rule) -> Rule:
    """Return the rule for a list whose entries keep to another."""

    def accepts(values: Any) -> bool:
        is_list = isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) == 1
        return is_list and len(values) > 0 and all(map(rule.accepts, values))

    return Rule(f"a non-empty list, each entry {rule.wording},", accepts)


NONE = Rule("None", lambda x: x is None)
BOOLEAN = Rule("a bool", lambda x: isinstance(x, bool | np.bool_))
POSITIVE = number("(0.0, inf)", lambda x: 0 < x < math.inf)
NOT_NEGATIVE = number("[0.0, inf)", lambda x: 0 <= x < math.inf)
COUNT = integer("in the range [1, inf)", lambda x: x >= 1)
SHARE = number("(0.0, 1.0)", lambda x: 0 < x < 1)

RULES: dict[str, Rule] = {
    "C": number("(0.0, inf]", lambda x: x > 0),
    "nu": number("(0.0, 1.0]", lambda x: 0 < x <= 1),
    "epsilon": NOT_NEGATIVE,
    "loss": one_of("hinge", "squared_hinge"),
    "kernel": one_of(*KERNEL_NAMES) | Rule("a callable", callable),
    "degree": integer("in the range [0, 2**31)", lambda x: 0 <= x < 2**31),
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "coef0": number("(-inf, inf)", math.isfinite),
    "shrinking": BOOLEAN,
    # "deprecated" is scikit-learn's default, so it arrives with parameters copied from there.
    "probability": Rule("a bool", (BOOLEAN | one_of("deprecated")).accepts),
    "tol": POSITIVE,
    "cache_size": POSITIVE,
    "class_weight": one_of("balanced") | Rule("a dict", lambda x: isinstance(x, dict)) | NONE,
    "verbose": BOOLEAN | integer("in the range [0, inf)", lambda x: x >= 0),
    "max_iter": integer("in the range [-1, inf)", lambda x: x >= -1),
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": BOOLEAN,
    "decision_rule": one_of("vote", "probability"),
    "random_state": integer("in the range [0, 2**32)", lambda x: 0 <= x < 2**32)
    | Rule("a RandomState", lambda x: isinstance(x, np.random.RandomState))
    | NONE,
    "n_jobs": integer("other than 0", lambda x: x != 0) | NONE,
    "time_limit": number("(0.0, inf]", lambda x: x > 0) | NONE,
    "warm_start": BOOLEAN,
    "Cs": list_of(POSITIVE) | NONE,
    "gammas": list_of(NOT_NEGATIVE) | NONE,
    "criterion": one_of("cv", "span", "radius-margin", "bound"),
    "refit": BOOLEAN | Rule("a str", lambda x: isinstance(x, str)),
    "delta": SHARE,
    "method": one_of("holdout", "disagreement", "support-vectors", "pac-bayes"),
}


def check_parameter(estimator: object, name: str) -> Any:
    """Return the estimator's parameter, or refuse it."""
    value, rule = getattr(estimator, name), _rules_of(estimator)[name]
    if not rule.accepts(value):
        raise ParameterError(
            f"The {name!r} parameter of {type(estimator).__name__} must be {rule.wording}. "
            f"Got {value!r} instead."
        )
    return value


def check_parameters(estimator: object) -> None:
    """Refuse the first parameter that breaks its rule."""
    rules = _rules_of(estimator)
    for name, value in vars(estimator).items():
        if name in rules and not rules[name].accepts(value):
            check_parameter(estimator, name)


def _rules_of(estimator: object) -> Mapping[str, Rule]:
    """A class's `_rules` add to the common ones, or replace them."""
    own = getattr(estimator, "_rules", None)
    return RULES if own is None else RULES | own


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """Return a seed. None gives fresh entropy, so that NumPy's global state is left alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return secrets.randbits(32) if random_state is None else int(random_state)
