"""The train command."""

import json
import sys
import textwrap
import time
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from widemargin.data.dataset import Dataset
from widemargin.errors import InputError
from widemargin.formats.data_file import read_dataset
from widemargin.formats.files import require_writable
from widemargin.formats.model_file import save_model
from widemargin.native.threads import thread_count
from widemargin.progress import progress_bar
from widemargin.training.run import Outcome, train_certified


def train_file(
    file: Path, *, target: str | None, output: Path | None, seed: int, as_json: bool
) -> None:
    """Read the file and do the main job on it."""
    output = output or Path(Path(file.name.removesuffix(".gz")).stem + ".wm")
    require_writable(output, file)
    train_dataset(read_dataset(file, target), str(file), output=output, seed=seed, as_json=as_json)


def train_dataset(
    data: Dataset, source: str, *, output: Path | None, seed: int, as_json: bool
) -> None:
    """Train, save if there is an `output`, and print the result."""
    began = time.monotonic()
    with progress_bar("Training") if sys.stderr.isatty() else nullcontext() as progress:
        try:
            outcome = train_certified(
                data, seed=seed, delta=0.05, threads=thread_count(None), progress=progress
            )
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    seconds = time.monotonic() - began
    if output is not None:
        save_model(output, outcome.model, outcome.certificate)
    for caution in outcome.cautions:
        print(f"widemargin: warning: {caution}", file=sys.stderr)
    describe = _as_json if as_json else _as_text
    print(describe(outcome, source, output, seconds))


def _as_json(outcome: Outcome, source: str, output: Path | None, seconds: float) -> str:
    model, choice = outcome.model, outcome.choice
    summary = {
        "data": source,
        "model": None if output is None else str(output),
        "target": None if model.schema is None else model.schema.target,
        "classes": model.classes,
        "features": len(model.scaler.columns),
        "training_rows": outcome.work_rows,
        "parameters": {"kernel": model.scorer.kernel.name, "C": choice.C, "gamma": choice.gamma},
        "support_vectors": model.scorer.vectors.shape[0],
        "seconds": seconds,
        "certificate": asdict(outcome.certificate),
    }
    return json.dumps(summary, indent=2)


def _as_text(outcome: Outcome, source: str, output: Path | None, seconds: float) -> str:
    model, choice, certificate = outcome.model, outcome.choice, outcome.certificate
    target = "" if model.schema is None else f" of {model.schema.target!r}"
    features, vectors = len(model.scaler.columns), model.scorer.vectors.shape[0]
    lines = [
        f"Data     {source}: {features:,} features, {len(model.classes)} classes{target}",
        f"Rows     {outcome.work_rows:,} to learn from, {certificate.rows:,} sealed",
        f"Model    RBF SVM, C={choice.C:.3g}, gamma={choice.gamma:.3g}, "
        f"{vectors:,} support vectors",
        f"Tuning   best of {choice.candidates} settings; {seconds:.1f} s in all",
        *([] if output is None else [f"Saved    {output}"]),
        "",
        *(textwrap.fill(line, 88) for line in str(certificate).splitlines()),
    ]
    return "\n".join(lines)
