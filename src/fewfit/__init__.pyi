from .active import ActiveLearner as ActiveLearner
from .embedding import embed as embed
from .models import AutoClassifier as AutoClassifier
from .models import AutoRegressor as AutoRegressor
from .multilevel import MultilevelSVC as MultilevelSVC
from .neighbors import KNNClassifier as KNNClassifier
from .neighbors import LSHIndex as LSHIndex
from .storage import load as load
from .storage import save as save
from .svm import SVC as SVC
from .svm import SVR as SVR
from .svm import NuSVC as NuSVC
from .svm import NuSVR as NuSVR
from .svm import OneClassSVM as OneClassSVM
from .tables import TableEncoder as TableEncoder
from .tables import read_table as read_table
from .workflow import audit as audit
from .workflow import cross_validate as cross_validate
from .workflow import evaluate as evaluate
from .workflow.estimation import estimate as estimate
from .workflow.simulation import simulate as simulate

__version__: str
