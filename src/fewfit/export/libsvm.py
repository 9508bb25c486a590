"""An SVM as the model and scaling files of LIBSVM's `svm-predict` and `svm-scale`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats
from fewfit.common.messages import InputError, parameter
from fewfit.export.portable import Portable, svm_terms
from fewfit.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fewfit.svm.base import KernelMachine
from fewfit.svm.voting import VotingMachine

_TYPES = {
    SVC: "c_svc",
    NuSVC: "nu_svc",
    OneClassSVM: "one_class",
    SVR: "epsilon_svr",
    NuSVR: "nu_svr",
}


def label_numbers(labels: list[str]) -> list[int]:
    """LIBSVM's labels are 32-bit integers: ours if they are such, else their positions."""
    if all(re.fullmatch(r"[+-]?[0-9]{1,9}", label) for label in labels):
        numbers = list(map(int, labels))
        if len(set(numbers)) == len(numbers):
            return numbers
    return list(range(len(labels)))


def model_lines(model: Portable) -> Iterator[str]:
    """The model file. A model that LIBSVM would run to other labels is refused."""
    _refuse_other_rules(model)
    svm = model.estimator
    vectors = sparse.csr_array(svm.support_vectors_).sorted_indices()
    (coefficients, rho), threshold = svm_terms(svm), _threshold(model)
    yield f"svm_type {next(name for kind, name in _TYPES.items() if isinstance(svm, kind))}"
    yield from _kernel_lines(svm)
    yield f"nr_class {len(coefficients) + 1}"
    yield f"total_sv {vectors.shape[0]}"
    yield f"rho {_numbers(rho + threshold)}"
    if isinstance(svm, VotingMachine):
        yield f"label {' '.join(map(str, label_numbers(model.labels)))}"
        if len(svm.probA_):
            yield f"probA {_numbers(svm.probA_)}"
            yield f"probB {_numbers(svm.probB_ + svm.probA_ * threshold)}"
        yield f"nr_sv {' '.join(map(str, svm.n_support_))}"
    else:  # only a machine from svm-train has these
        for keyword, attribute in (("probA", "probA_"), ("prob_density_marks", "marks_")):
            if len(values := getattr(svm, attribute, ())):
                yield f"{keyword} {_numbers(values)}"
    yield "SV"
    for row, own in enumerate(coefficients.T):
        span = slice(*vectors.indptr[row : row + 2])
        indices = (vectors.indices[span] + model.first_index).tolist()
        pairs = zip(indices, vectors.data[span].tolist(), strict=True)
        yield " ".join([_numbers(own), *(f"{index}:{value!r}" for index, value in pairs)])


def range_lines(model: Portable) -> Iterator[str]:
    """`svm-scale -r` maps each feature's [low, high] to [0, 1], and does not clip."""
    yield from ("x", "0 1")
    ends = np.c_[model.offset, model.offset + model.scale]
    yield from (f"{index} {_numbers(pair)}" for index, pair in enumerate(ends, model.first_index))


def _refuse_other_rules(model: Portable) -> None:
    """LIBSVM knows one rule: the most votes, and of tied classes the first."""
    svm, use_onnx = model.estimator, "export it with --format onnx"
    or_svm = f", or train with {parameter('method', 'svm')}" if model.labels else ""
    if not isinstance(svm, KernelMachine):
        raise InputError(f"LIBSVM cannot run a Gaussian process; {use_onnx}{or_svm}.")
    if len(model.labels) > 2 and model.decision_weights is not None:
        raise InputError(
            f"This model weighs its probabilities for {parameter('scoring')}, and LIBSVM can only "
            f"count votes; {use_onnx}{or_svm}."
        )
    if len(model.labels) > 2 and svm.break_ties:
        raise InputError(
            f"LIBSVM cannot break tied votes as this model does; {use_onnx}, "
            "or save it with break_ties=False."
        )


def _threshold(model: Portable) -> Floats | float:
    """The f above which the first of two classes has the larger weighted probability."""
    if model.decision_weights is None:
        return 0.0
    svm, (first, second) = model.estimator, model.decision_weights
    return (np.log(second / first) + svm.probB_) / -svm.probA_


def _kernel_lines(svm: Any) -> Iterator[str]:
    yield f"kernel_type {'polynomial' if svm.kernel == 'poly' else svm.kernel}"
    if svm.kernel == "poly":
        yield f"degree {svm.degree}"
    if svm.kernel != "linear":
        yield f"gamma {_numbers([svm.gamma_])}"
    if svm.kernel in ("poly", "sigmoid"):
        yield f"coef0 {_numbers([svm.coef0])}"


def _numbers(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)
