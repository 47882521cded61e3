"""What happens around the training loop: spans, checkpoints, reports and the model folder."""

from offspan.runs.folder import CONFIG_FILE, CONFIG_HEADER, RunFolder

from .checkpoints import BestCheckpoint, LastCheckpoint, WholeCheckpointIO
from .corrections import CorrectionCheck
from .dashboard import Dashboard
from .gradient_exchange import UsedRowExchange
from .guards import FiniteLoss, PromptTermination, Stopped
from .mistakes import Mistakes
from .model_export import ModelExport
from .progress import Progress
from .resume_check import ResumeCheck
from .run_report import RunReport
from .save_config import SaveConfig
from .span_extraction import SpanExtraction
from .steps import StepSeeding, Throughput
from .submission import Submission

__all__ = [
    "CONFIG_FILE",
    "CONFIG_HEADER",
    "BestCheckpoint",
    "CorrectionCheck",
    "Dashboard",
    "FiniteLoss",
    "LastCheckpoint",
    "Mistakes",
    "ModelExport",
    "Progress",
    "PromptTermination",
    "ResumeCheck",
    "RunFolder",
    "RunReport",
    "SaveConfig",
    "SpanExtraction",
    "StepSeeding",
    "Stopped",
    "Submission",
    "Throughput",
    "UsedRowExchange",
    "WholeCheckpointIO",
]
