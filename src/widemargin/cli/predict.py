"""The predict command."""

import csv
import io
import sys
from itertools import compress
from pathlib import Path

from widemargin.data.arrays import Matrix
from widemargin.formats.data_file import read_features
from widemargin.formats.files import require_writable, write_atomically
from widemargin.formats.model_file import load_model
from widemargin.models.model import Model
from widemargin.native.threads import thread_count


def predict_file(model_path: Path, file: Path, *, output: Path | None) -> None:
    """Write one prediction for each row of the file, in order."""
    if output is not None:
        require_writable(output, model_path, file)
    model, _ = load_model(model_path)
    columns = _columns(model, read_features(file, model.schema), thread_count(None))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    if output is None:
        sys.stdout.buffer.write(text.getvalue().encode())
    else:
        write_atomically(output, text.getvalue().encode())


def _columns(model: Model, features: Matrix, threads: int) -> dict[str, list[str]]:
    labels = model.predict(features, threads).tolist()
    if model.rule is None or model.rule.kind == "miss rate":
        return {"prediction": labels}
    scores = model.class_scores(features, threads)
    if model.rule.kind == "label sets":
        sets = ["|".join(compress(model.classes, kept)) for kept in model.rule.label_sets(scores)]
        return {"prediction": labels, "labels": sets}
    accepted = model.rule.accepted(scores).tolist()
    return {
        "prediction": [label if kept else "" for label, kept in zip(labels, accepted, strict=True)],
        "accepted": [str(kept).lower() for kept in accepted],
    }
