"""An SVM as the model and scaling files of LIBSVM's `svm-predict` and `svm-scale`."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from fewfit.export.portable import PortableSVM


def label_numbers(labels: list[str]) -> list[int]:
    """LIBSVM's labels are 32-bit integers: ours if they are such, else their positions."""
    if all(re.fullmatch(r"[+-]?[0-9]{1,9}", label) for label in labels):
        numbers = list(map(int, labels))
        if len(set(numbers)) == len(numbers):
            return numbers
    return list(range(len(labels)))


def model_lines(model: PortableSVM) -> Iterator[str]:
    svc = model.svc
    vectors = sparse.csr_array(svc.support_vectors_).sorted_indices()
    yield "svm_type c_svc"
    yield f"kernel_type {'polynomial' if svc.kernel == 'poly' else svc.kernel}"
    if svc.kernel == "poly":
        yield f"degree {svc.degree}"
    if svc.kernel != "linear":
        yield f"gamma {_numbers([svc.gamma_])}"
    if svc.kernel in ("poly", "sigmoid"):
        yield f"coef0 {_numbers([svc.coef0])}"
    yield f"nr_class {len(model.labels)}"
    yield f"total_sv {vectors.shape[0]}"
    yield f"rho {_numbers(model.rho)}"
    yield f"label {' '.join(map(str, label_numbers(model.labels)))}"
    yield f"nr_sv {' '.join(map(str, svc.n_support_))}"
    yield "SV"
    for row, coefficients in enumerate(model.coefficients.T):
        span = slice(*vectors.indptr[row : row + 2])
        indices = (vectors.indices[span] + model.first_index).tolist()
        pairs = zip(indices, vectors.data[span].tolist(), strict=True)
        yield " ".join([_numbers(coefficients), *(f"{index}:{value!r}" for index, value in pairs)])


def range_lines(model: PortableSVM) -> Iterator[str]:
    """`svm-scale -r` maps each feature's [low, high] to [0, 1], and does not clip."""
    yield from ("x", "0 1")
    for index, ends in enumerate(np.c_[model.offset, model.offset + model.scale], 1):
        yield f"{index} {_numbers(ends)}"


def _numbers(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)
