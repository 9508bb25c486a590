"""Reads a model file of LIBSVM's `svm-train`.

It has lines of a keyword and its values, then `SV`, then a line for each support vector: a
coefficient for each rival class, and `index:value` pairs.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.messages import InputError, listing, notify
from fewfit.storage.schemas.svm import MAX_DEGREE
from fewfit.svm import imported
from fewfit.tables.limits import MAX_SPARSE_INDEX

_MACHINES: dict[str, Any] = {
    "c_svc": imported.LibsvmSVC,
    "nu_svc": imported.LibsvmNuSVC,
    "one_class": imported.LibsvmOneClassSVM,
    "epsilon_svr": imported.LibsvmSVR,
    "nu_svr": imported.LibsvmNuSVR,
}
# For each kernel, fewfit's name and the keywords of its parameters.
_KERNELS = {
    "linear": ("linear", ()),
    "polynomial": ("poly", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
}
_KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
_N_MARKS = 10
_OVERWHELMING = b"1e30"  # for an infinite rho, which settles a pair whose one class has no weight
_DENSE_FROM = 0.25  # the share of cells from which vectors are held dense, for under 3x the bytes


class _Header:
    """The values of each keyword."""

    def __init__(self, lines: list[bytes]) -> None:
        self.values: dict[str, list[str]] = {}
        for line in lines:
            keyword, *values = line.decode("latin-1").split() or [""]
            if keyword not in _KEYWORDS or keyword in self.values:
                raise InputError(f"it has an unknown or repeated line {keyword[:20]!r}")
            self.values[keyword] = values

    def choice(self, keyword: str, choices: dict[str, Any]) -> Any:
        if (word := " ".join(self.values.get(keyword, ()))) not in choices:
            raise InputError(f"its {keyword} is {word[:20]!r}, and not one of {listing(choices)}")
        return choices[word]

    def numbers(self, keyword: str, count: int, dtype: Any = np.float64) -> Any:
        try:
            numbers = np.array(self.values[keyword], dtype)
            if len(numbers) == count and np.isfinite(numbers).all():
                return numbers
        except (KeyError, ValueError, OverflowError):
            pass
        kind = "finite" if dtype is np.float64 else "whole"
        raise InputError(f"it needs a line {keyword!r} with {count:,} {kind} number(s)")

    def optional(self, keyword: str, count: int) -> Floats:
        return self.numbers(keyword, count) if keyword in self.values else np.empty(0)

    def count(self, keyword: str, most: int = np.iinfo(np.int32).max) -> int:
        if not 0 <= (count := int(self.numbers(keyword, 1, np.int64)[0])) <= most:
            raise InputError(f"its {keyword} is {count}")
        return count


def read_libsvm_model(path: Path) -> imported.LibsvmMachine:
    """The fitted estimator. The file holds no C, ν or ε, so those show their defaults."""
    text = path.read_bytes()
    lines = [line for line in map(bytes.strip, text.splitlines()) if line]
    lines = [each.replace(b"inf", _OVERWHELMING) if each[:4] == b"rho " else each for each in lines]
    _refuse_whole_but_useless(path, lines)
    try:
        if b"SV" not in lines:
            raise InputError("it has no line 'SV'")
        end = lines.index(b"SV")
        machine = _machine(_Header(lines[:end]), lines[end + 1 :])
    except ValueError as error:
        raise InputError(
            f"{path.name} is not a whole LIBSVM model ({error}); copy it again, or train anew."
        ) from None
    if not text.endswith((b"\n", b"\r")):
        notify(f"The last line of {path.name} has no end; check that the file is not truncated.")
    return machine


def _refuse_whole_but_useless(path: Path, lines: list[bytes]) -> None:
    header = [line.split() for line in lines[: len(_KEYWORDS)]]
    if [b"kernel_type", b"precomputed"] in header:
        raise InputError(
            f"{path.name} has a precomputed kernel, and so no support vectors; "
            "run it with svm-predict, or train with -t 0 to -t 3."
        )
    if [b"nr_class", b"1"] in header:
        raise InputError(
            f"{path.name} was trained on 1 class, which it would give every row; train on rows of "
            "two classes or more, or with -s 2 to find outliers."
        )
    if any(b"nan" in line or b"inf" in line for line in lines):
        raise InputError(
            f"svm-train found no solution for {path.name}, which holds 'nan' or 'inf'; scale the "
            "features, or train with another C or ν."
        )


def _machine(header: _Header, lines: list[bytes]) -> imported.LibsvmMachine:
    machine = header.choice("svm_type", _MACHINES)(**_kernel_parameters(header))
    n_classes, n_vectors = header.count("nr_class"), header.count("total_sv")
    is_classifier = isinstance(machine, imported.LibsvmVoter)
    if n_classes < 2 or (n_classes > 2 and not is_classifier):
        raise InputError(f"it has {n_classes} class(es)")
    if len(lines) != n_vectors:
        raise InputError(f"it lists {len(lines):,} support vectors of {n_vectors:,}")
    n_pairs = n_classes * (n_classes - 1) // 2
    machine.intercept_ = -header.numbers("rho", n_pairs)
    machine.dual_coef_, vectors = _coefficients_and_vectors(lines, n_classes - 1)
    machine.first_index_ = int(not np.any(vectors.indices == 0))
    vectors.resize(n_vectors, max(vectors.shape[1], machine.first_index_ + 1))
    vectors = vectors[:, machine.first_index_ :]
    is_dense = vectors.nnz >= _DENSE_FROM * n_vectors * vectors.shape[1]
    machine.support_vectors_ = vectors.toarray() if is_dense else vectors
    machine.n_features_in_, machine.shape_fit_ = vectors.shape[1], vectors.shape
    machine.support_ = np.arange(n_vectors, dtype=np.int32)
    machine.n_support_ = np.array([n_vectors], np.int32)
    machine.gamma_ = 1.0 if machine.kernel == "linear" else machine.gamma
    # Nothing is known of the training.
    machine.kkt_violation_, machine.fit_status_ = np.full(n_pairs, np.nan), 0
    machine.n_iter_ = np.zeros(n_pairs, np.int64) if is_classifier else 0
    if is_classifier:
        return _with_classes(machine, header, n_classes)
    if isinstance(machine, imported.LibsvmOneClassSVM):
        machine.marks_ = np.sort(header.optional("prob_density_marks", _N_MARKS))
    else:
        machine.probA_ = header.optional("probA", 1)
    return machine


def _kernel_parameters(header: _Header) -> dict[str, Any]:
    kernel, keywords = header.choice("kernel_type", _KERNELS)
    parameters = {keyword: float(header.numbers(keyword, 1)[0]) for keyword in keywords}
    if "degree" in keywords:
        parameters["degree"] = header.count("degree", MAX_DEGREE)
    if parameters.get("gamma", 0) < 0:
        raise InputError("its gamma is negative")
    return parameters | {"kernel": kernel}


def _coefficients_and_vectors(lines: list[bytes], n_rivals: int) -> tuple[Floats, Matrix]:
    """The coefficients, a line for each rival, and the vectors in the columns of their indices."""
    if not lines:
        return np.empty((n_rivals, 0)), sparse.csr_array((0, 1))
    rows = [line.split(None, n_rivals) for line in lines]
    pairs = b"".join(b"0 %b\n" % b"".join(row[n_rivals:]) for row in rows)
    try:
        coefficients = np.array([row[:n_rivals] for row in rows], np.float64)
        vectors = sparse.csr_array(load_svmlight_file(io.BytesIO(pairs), zero_based=True)[0])
        is_sound = coefficients.shape[1] == n_rivals and vectors.shape[1] <= MAX_SPARSE_INDEX + 1
    except (ValueError, OverflowError):
        is_sound = False
    if not (is_sound and np.isfinite(coefficients).all() and np.isfinite(vectors.data).all()):
        raise InputError(
            f"each line after 'SV' needs {n_rivals} finite number(s), and then index:value pairs "
            f"with rising indices up to {MAX_SPARSE_INDEX:,}"
        )
    return coefficients.T.copy(), vectors


def _with_classes(machine: Any, header: _Header, n_classes: int) -> imported.LibsvmVoter:
    """The classifier with its classes sorted, and in scikit-learn's signs."""
    labels = header.numbers("label", n_classes, np.int64)
    counts = header.numbers("nr_sv", n_classes, np.int32)
    if len(set(labels)) < n_classes or counts.min() < 0 or counts.sum() != len(machine.support_):
        raise InputError("its labels or their numbers of vectors do not add up")
    machine.classes_, machine.file_order_ = labels, np.arange(n_classes)
    machine.n_support_, machine.class_weight_ = counts, np.ones(n_classes)
    if n_classes == 2:
        machine.dual_coef_, machine.intercept_ = -machine.dual_coef_, -machine.intercept_
    machine.probability = "probA" in header.values
    machine.probA_ = machine.probB_ = np.empty(0)
    if machine.probability:
        machine.probA_ = header.numbers("probA", len(machine.intercept_))
        machine.probB_ = header.numbers("probB", len(machine.intercept_))
    return machine.reordered(np.argsort(labels))
