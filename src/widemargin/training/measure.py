"""Certifies a finished `Model` on labelled rows."""

from dataclasses import replace

import numpy as np

from widemargin.certificates import assumptions
from widemargin.certificates.certificate import Certificate
from widemargin.certificates.holdout import certify_holdout
from widemargin.certificates.observed import Observed, require_known_label
from widemargin.certificates.request import Request
from widemargin.certificates.seal import one_of_each
from widemargin.data.dataset import Dataset
from widemargin.data.fingerprint import fingerprint
from widemargin.data.row_hashes import hash_rows
from widemargin.errors import CannotCertifyError
from widemargin.models.model import Model
from widemargin.models.rule import Rule


def measure(
    model: Model, rows: Dataset, request: Request, threads: int
) -> tuple[Model, Certificate]:
    """Return the model, with a new rule if the request has a goal, and its certificate."""
    scores = None
    if request.goals:
        model, scores = replace(model, rule=None), model.class_scores(rows.features, threads)
    answers = model.predict(rows.features, threads).tolist()
    observed = Observed.of(model.classes, rows.labels.tolist(), answers, scores)
    hashes = hash_rows(rows.features)
    certificate, rule = certify_holdout(observed, hashes, request, grouped=rows.groups is not None)
    if rule is not None:
        model = replace(model, rule=rule, known_rows=np.union1d(model.known_rows, hashes))
    return model, replace(certificate, model_digest=fingerprint(model))


def certify_fresh(
    model: Model, rows: Dataset, request: Request, threads: int
) -> tuple[Model, Certificate]:
    """As `measure`, on rows that the user says are fresh."""
    require_known_label(model.classes, rows.labels.tolist())
    if rows.groups is not None:
        rows = rows.take(one_of_each(rows.groups, seed=0))
    hashes = hash_rows(rows.features)
    cautions = assumptions.reused_rows(np.isin(hashes, model.known_rows))
    cautions += assumptions.repeated_rows(hashes) if rows.groups is None else []
    if model.rule is not None and model.rule.kind == "abstention" and not request.goals:
        certificate = _measure_accepted(model, model.rule, rows, request, threads)
    else:
        model, certificate = measure(model, rows, request, threads)
    fresh = (*certificate.assumptions, assumptions.FRESH_ROWS)
    return model, replace(certificate, assumptions=fresh, cautions=tuple(cautions))


def _measure_accepted(
    model: Model, rule: Rule, rows: Dataset, request: Request, threads: int
) -> Certificate:
    """Return the certificate of a model that abstains, for the rows that it answers."""
    accepted = np.flatnonzero(rule.accepted(model.class_scores(rows.features, threads)))
    if accepted.size == 0:
        raise CannotCertifyError(f"The model abstains on all {len(rows):,} rows.")
    _, certificate = measure(model, rows.take(accepted), request, threads)
    evidence = {**certificate.evidence, "offered_rows": len(rows), "threshold": rule.threshold}
    return replace(certificate, quantity="error on accepted rows", evidence=evidence, per_class=())
