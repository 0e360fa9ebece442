"""The train command."""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from widemargin.certificates.request import Request
from widemargin.cli.certify import as_object, warn
from widemargin.data.dataset import Dataset
from widemargin.errors import InputError
from widemargin.formats.data_file import read_dataset
from widemargin.formats.files import require_writable
from widemargin.formats.model_file import save_model
from widemargin.native.threads import thread_count
from widemargin.progress import progress_bar
from widemargin.training.run import Learnt, train_certified


def train_file(
    file: Path,
    request: Request,
    *,
    target: str | None,
    groups: str | None,
    output: Path | None,
    seed: int,
    time_limit: float | None,
    as_json: bool,
) -> None:
    """Read the file and do the main job on it."""
    output = output or Path(Path(file.name.removesuffix(".gz")).stem + ".wm")
    require_writable(output, file)
    data = read_dataset(file, target, groups)
    train_dataset(
        data, str(file), request, output=output, seed=seed, time_limit=time_limit, as_json=as_json
    )


def train_dataset(
    data: Dataset,
    source: str,
    request: Request,
    *,
    output: Path | None,
    seed: int = 0,
    time_limit: float | None = None,
    as_json: bool,
) -> None:
    """Train, save if there is an `output`, and print the result."""
    began = time.monotonic()
    with progress_bar("Training") if sys.stderr.isatty() else nullcontext() as progress:
        try:
            learnt, certificate = train_certified(
                data,
                request,
                seed=seed,
                threads=thread_count(None),
                time_limit=time_limit,
                progress=progress,
            )
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    summary = {
        "data": source,
        "model": output and str(output),
        **_summary(learnt),
        "seconds": time.monotonic() - began,
    }
    if output is not None:
        save_model(output, learnt.model, certificate)
    warn(*learnt.cautions, *(certificate.cautions if as_json else ()))
    if as_json:
        print(json.dumps({**summary, "certificate": as_object(certificate)}, indent=2))
    else:
        print(_as_text(summary, len(data)), certificate, sep="\n\n")


def _summary(learnt: Learnt) -> dict[str, Any]:
    model = learnt.model
    return {
        "target": None if model.schema is None else model.schema.target,
        "classes": model.classes,
        "features": len(model.scaler.columns),
        "training_rows": learnt.rows,
        "parameters": {"kernel": model.scorer.kernel.name, **learnt.setting._asdict()},
        "settings_tried": learnt.settings_tried,
        "support_vectors": model.scorer.vectors.shape[0],
    }


def _as_text(summary: dict[str, Any], rows: int) -> str:
    target = "" if summary["target"] is None else f" of {summary['target']!r}"
    lines = [
        f"Data     {{data}}: {{features:,}} features, {len(summary['classes'])} classes{{of}}",
        f"Rows     {{training_rows:,}} to learn from, {rows - summary['training_rows']:,} sealed",
        "Model    RBF SVM, C={C:g}, gamma={gamma:.3g}, {support_vectors:,} support vectors",
        "Tuning   {settings_tried} settings cross-validated; {seconds:.1f} s in all",
        *(["Saved    {model}"] if summary["model"] else []),
    ]
    return "\n".join(lines).format(**summary, **summary["parameters"], of=target)
