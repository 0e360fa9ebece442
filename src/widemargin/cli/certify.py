"""The certify and rows-needed commands."""

import json
import sys
from pathlib import Path

from widemargin.bounds.planning import rows_needed
from widemargin.certificates.certificate import Certificate
from widemargin.certificates.request import Request
from widemargin.errors import ParameterError
from widemargin.formats.data_file import read_dataset_for
from widemargin.formats.files import require_writable
from widemargin.formats.model_file import load_model, save_model
from widemargin.native.threads import thread_count
from widemargin.training.measure import certify_fresh


def certify_file(
    model_path: Path,
    file: Path,
    request: Request,
    *,
    target: str | None,
    groups: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Certify a saved model on the file's rows, and save it with the new certificate if asked."""
    if output is not None:
        require_writable(output, file)
    elif request.goals:
        raise ParameterError("A new threshold makes a new model. Say where to save it, with -o.")
    model, _ = load_model(model_path)
    rows = read_dataset_for(model.schema, file, target, groups)
    model, certificate = certify_fresh(model, rows, request, thread_count(None))
    if output is not None:
        save_model(output, model, certificate)
    if as_json:
        warn(*certificate.cautions)
        summary = {
            "data": str(file),
            "model": str(output or model_path),
            "certificate": as_object(certificate),
        }
        print(json.dumps(summary, indent=2))
    else:
        print(certificate)


def print_rows_needed(
    error: float, bound: float, *, delta: float, power: float, as_json: bool
) -> None:
    """Say how many rows are likely to certify the bound."""
    rows = rows_needed(error, bound, delta=delta, power=power)
    if as_json:
        print(
            json.dumps(
                {"rows": rows, "error": error, "bound": bound, "delta": delta, "power": power}
            )
        )
    else:
        print(
            f"{rows:,} unseen rows. If the true error is {100 * error:g}%, they certify "
            f"{100 * bound:g}% at least {100 * power:g} times in 100.\nThis is a plan, not a "
            "guarantee. Fix the number first: adding rows until the bound passes voids it."
        )


def as_object(certificate: Certificate) -> object:
    """Return the certificate, ready to be part of a larger piece of JSON."""
    return json.loads(certificate.to_json())


def warn(*cautions: str) -> None:
    """Print warnings on standard error."""
    for caution in cautions:
        print(f"widemargin: warning: {caution}", file=sys.stderr)
