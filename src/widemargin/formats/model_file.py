"""The model file: safetensors, with JSON in its header. Loading one executes nothing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from widemargin.certificates.certificate import Certificate
from widemargin.data.arrays import Matrix, Sparse
from widemargin.data.dataset import Schema
from widemargin.data.digest import digest
from widemargin.data.scaling import Scaler
from widemargin.errors import InputError
from widemargin.formats.files import read_bytes, write_atomically
from widemargin.kernels.kernel import Kernel
from widemargin.models.expansion import Expansion
from widemargin.models.model import Model
from widemargin.models.rule import Rule

FORMAT_VERSION = 1

_Arrays = Mapping[str, NDArray[Any]]


def save_model(path: Path, model: Model, certificate: Certificate) -> None:
    """Write the model and its certificate."""
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.ascontiguousarray(array) for name, array in model.arrays().items()}
    content = {
        "version": FORMAT_VERSION,
        "model": model.facts(),
        "certificate": json.loads(certificate.to_json()),
    }
    header = json.dumps({**content, "checksum": digest(content, arrays)})
    write_atomically(path, safetensors.numpy.save(arrays, {"widemargin": header}))


def load_model(path: Path) -> tuple[Model, Certificate]:
    """Read a model and its certificate, refusing a file that is damaged or from a later release."""
    content, arrays = _open(path)
    try:
        if content.pop("checksum") != digest(content, arrays):
            raise ValueError("its checksum does not match")
        model, certificate = (
            _model(content["model"], arrays),
            Certificate.from_json(json.dumps(content["certificate"])),
        )
        if not certificate.is_for(model):
            raise ValueError("its certificate belongs to another model")
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(f"{path} has been altered or damaged: {error}.") from None
    return model, certificate


def _open(path: Path) -> tuple[dict[str, Any], _Arrays]:
    raw = read_bytes(path)
    header = raw[8 : 8 + int.from_bytes(raw[:8], "little")]
    if not header.startswith(b'{"__metadata__":{"widemargin"'):
        raise InputError(f"{path} is not a widemargin model.")
    try:
        content = dict(json.loads(json.loads(header)["__metadata__"]["widemargin"]))
        version = int(content["version"])
        arrays = safetensors.numpy.load(raw)
    except (ValueError, TypeError, KeyError, RecursionError, safetensors.SafetensorError):
        raise InputError(f"{path} is a truncated or damaged model.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a later release. Upgrade widemargin."
        )
    return content, arrays


def _model(facts: Mapping[str, Any], arrays: _Arrays) -> Model:
    names = facts["schema"]
    schema = None if names is None else Schema(tuple(names["columns"]), names["target"])
    scaler = Scaler(
        arrays["scaler.columns"], arrays["scaler.spreads"], arrays.get("scaler.offsets")
    )
    vectors: Matrix = arrays["vectors"] if "vectors" in arrays else _sparse("vectors", arrays)
    coefficients = _sparse("coefficients", arrays)
    scorer = Expansion(Kernel(**facts["kernel"]), vectors, coefficients, arrays["intercepts"])
    rule = None if facts["rule"] is None else Rule(**facts["rule"])
    model = Model(schema, scaler, scorer, tuple(facts["classes"]), arrays["known_rows"], rule)

    pairs, width = len(model.classes) * (len(model.classes) - 1) // 2, len(scaler.columns)
    consistent = (
        all(np.isfinite(array).all() for array in arrays.values())
        and coefficients.shape == (pairs, vectors.shape[0])
        and scorer.intercepts.shape == (pairs,)
        and scaler.spreads.shape == vectors.shape[1:] == (width,)
        and (scaler.offsets is None or scaler.offsets.shape == (width,))
        and (rule is None or rule.positive in range(len(model.classes)))
        and (scaler.spreads > 0).all()
        and (np.diff(scaler.columns, prepend=-1) > 0).all()
        and (schema is None or scaler.columns[-1] < len(schema.columns))
    )
    if not consistent:
        raise ValueError("its parts do not fit together")
    return model


def _sparse(name: str, arrays: _Arrays) -> Sparse:
    values, columns, starts, shape = (
        arrays[f"{name}.{part}"] for part in ("values", "columns", "starts", "shape")
    )
    matrix: Sparse = csr_array((values, columns, starts), (int(shape[0]), int(shape[1])))
    matrix.check_format()
    return matrix
