"""The exact SVM: the solver, and LIBSVM's five machines as scikit-learn estimators."""

from fewfit.svm.one_class import OneClassSVM
from fewfit.svm.svc import SVC, NuSVC
from fewfit.svm.svr import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
