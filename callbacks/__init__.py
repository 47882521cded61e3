"""What happens around the training loop: spans, checkpoints, reports and the model folder."""

from .checkpoints import BestCheckpoint, LastCheckpoint, ResumeCheck, WholeCheckpointIO
from .corrections import CorrectionCheck
from .dashboard import Dashboard
from .gradient_exchange import UsedRowExchange
from .guards import PromptTermination, Stopped
from .run_files import Mistakes, ModelExport, SaveConfig, Submission
from .run_report import RunReport
from .span_extraction import SpanExtraction
from .steps import StepSeeding, TrainingLog, progress_display

__all__ = [
    "BestCheckpoint",
    "CorrectionCheck",
    "Dashboard",
    "LastCheckpoint",
    "Mistakes",
    "ModelExport",
    "PromptTermination",
    "ResumeCheck",
    "RunReport",
    "SaveConfig",
    "SpanExtraction",
    "StepSeeding",
    "Stopped",
    "Submission",
    "TrainingLog",
    "UsedRowExchange",
    "WholeCheckpointIO",
    "progress_display",
]
