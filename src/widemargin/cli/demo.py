"""The demo command."""

from pathlib import Path

from sklearn.datasets import load_digits

from widemargin.certificates.request import Request
from widemargin.cli.train import train_dataset
from widemargin.data.dataset import Dataset, Schema
from widemargin.formats.files import require_writable


def run_demo(*, output: Path | None, as_json: bool) -> None:
    """Do the main job on the handwritten digits that come with scikit-learn."""
    if output is not None:
        require_writable(output)
    digits = load_digits()
    data = Dataset(
        digits.data, digits.target.astype(str), Schema(tuple(digits.feature_names), "digit")
    )
    source = "handwritten digits (Alpaydin and Kaynak, UCI)"
    train_dataset(data, source, Request(), output=output, as_json=as_json)
