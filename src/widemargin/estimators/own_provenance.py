"""What one classifier's own settings took from its training rows."""

import math
from typing import Any

from widemargin.models.provenance import Provenance


def own_provenance(classifier: Any, rows: int | None) -> Provenance:
    """Return it for a classifier that still has the settings of its fit."""
    kernel = getattr(classifier, "kernel", "linear")
    uses_gamma = kernel in ("rbf", "poly", "sigmoid", "laplacian")
    faults = {
        "gamma='scale' was computed from the rows": uses_gamma and classifier.gamma == "scale",
        "the kernel is not a built-in one": callable(kernel) or kernel == "precomputed",
    }
    is_c_svm = hasattr(classifier, "class_weight_") and getattr(classifier, "C", 0) > 0
    is_hinge = is_c_svm and getattr(classifier, "loss", "hinge") == "hinge"
    costs = []
    if is_hinge and classifier.class_weight != "balanced":
        costs = [float(classifier.C) * weight for weight in classifier.class_weight_.tolist()]
    return Provenance(
        learnt=tuple(reason for reason, holds in faults.items() if holds),
        penalties=tuple(cost if math.isfinite(cost) else None for cost in costs),
        rows=rows,
        learner=getattr(classifier, "_learner", "svm"),
    )
