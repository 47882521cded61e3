"""Who starts the processes of a job, and asking SLURM to run a job again."""

import os
import subprocess

from pytorch_lightning.plugins.environments import (
    LSFEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from offspan.errors import warn

# Each is set by one kind of mpirun. Lightning would import mpi4py to find out, which can hang or
# fail on a machine that has the package but no working MPI.
_MPI_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK")


def starts_own_processes() -> bool:
    """Whether this process is alone, so that it must start one for each further device."""
    if TorchElasticEnvironment.detect() or _is_one_of_srun_tasks():
        return False
    if os.environ.get("SLURM_NTASKS") == "1":  # srun may set the MPI variables for a lone task
        return True
    return not (LSFEnvironment.detect() or any(name in os.environ for name in _MPI_VARIABLES))


def launched_layout() -> dict[str, int]:
    """The processes that `torchrun` or `srun` has started, as arguments of the Trainer."""
    if TorchElasticEnvironment.detect():
        on_this_node = int(os.environ["LOCAL_WORLD_SIZE"])
        return {"devices": on_this_node, "num_nodes": int(os.environ["WORLD_SIZE"]) // on_this_node}
    if _is_one_of_srun_tasks():
        nodes = int(os.environ["SLURM_NNODES"])
        return {"devices": int(os.environ["SLURM_NTASKS"]) // nodes, "num_nodes": nodes}
    return {}


def requeue() -> None:
    """Put this SLURM job back in the queue. Outside SLURM, do nothing."""
    job = os.environ.get("SLURM_JOB_ID")
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    if not job:
        return
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError):
        warn(f"`scontrol requeue {job}` failed. Submit the job again.")


def _is_one_of_srun_tasks() -> bool:
    # A batch script sees the job's number of tasks too, but only srun starts those tasks.
    in_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    has_several = os.environ.get("SLURM_NTASKS", "1") != "1"
    return has_several and not in_script and SLURMEnvironment.detect()
