"""The predict command."""

import csv
import io
import sys
from pathlib import Path

from widemargin.formats.data_file import read_features
from widemargin.formats.files import require_writable, write_atomically
from widemargin.formats.model_file import load_model
from widemargin.native.threads import thread_count


def predict_file(model_path: Path, file: Path, *, output: Path | None) -> None:
    """Write one prediction for each row of the file, in order."""
    if output is not None:
        require_writable(output, model_path, file)
    model, _ = load_model(model_path)
    labels = model.predict(read_features(file, model.schema), thread_count(None))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [label] for label in ["prediction", *labels.tolist()]
    )
    if output is None:
        sys.stdout.buffer.write(text.getvalue().encode())
    else:
        write_atomically(output, text.getvalue().encode())
