"""The LIBSVM reader, against scikit-learn's."""

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from widemargin.formats.data_file import read_dataset

from samples import data_file


@pytest.mark.parametrize("name", ["heart_scale", "svmguide1", "w8a.gz"])
def test_it_reads_what_scikit_learn_reads(name):
    X, y = load_svmlight_file(str(data_file(name)), zero_based=True)

    data = read_dataset(data_file(name))

    assert data.features.shape == X.shape
    assert abs(data.features - X).max() == 0
    assert_array_equal(data.labels.astype(float), y)


def test_labels_that_differ_stay_apart_and_equal_ones_merge(tmp_path):
    (tmp_path / "f").write_text("0.2 1:1\n0.7 1:1e-999\n3e9 0:1\r\n+1\n1.0 1:1\n-0 1:1")

    assert read_dataset(tmp_path / "f").labels.tolist() == [
        "0.2",
        "0.7",
        "3000000000",
        "1",
        "1",
        "0",
    ]
