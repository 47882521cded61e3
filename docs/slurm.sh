#!/bin/bash
# Five seeds of one config, each on two nodes of four GPUs. Submit from the checkout:
#   sbatch docs/slurm.sh xlmr_multilabel
#SBATCH --array=1-5
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

config=$1
seed=$SLURM_ARRAY_TASK_ID

# Pre-emption sends SIGTERM, at which the fit saves and stops. The requeued job repeats this
# command, which goes on from that checkpoint. After the time limit, submit the script again.
srun --kill-on-bad-exit=1 .venv/bin/offspan fit --config "$config" --seed_everything "$seed" \
    --run_dir "runs/$(basename "$config" .yaml)-seed$seed" --ckpt_path last
