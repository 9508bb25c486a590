"""The jobs that the commands, the page and Python share: open, score, audit, write predictions."""

from fewfit.workflow.assessment import assess, fit_report, report_fit
from fewfit.workflow.auditing import audit
from fewfit.workflow.evaluation import cross_validate, evaluate
from fewfit.workflow.files import check_output, open_dataset, open_model, with_labels
from fewfit.workflow.opening import open_data, stream_data
from fewfit.workflow.options import DataOptions
from fewfit.workflow.predictions import Wanted, write_predictions
from fewfit.workflow.report import check_report

__all__ = [
    "DataOptions",
    "Wanted",
    "assess",
    "audit",
    "check_output",
    "check_report",
    "cross_validate",
    "evaluate",
    "fit_report",
    "open_data",
    "open_dataset",
    "open_model",
    "report_fit",
    "stream_data",
    "with_labels",
    "write_predictions",
]
