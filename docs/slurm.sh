#!/bin/bash
# Five seeds of one config, each on two nodes of four GPUs. Submit from the checkout:
#   sbatch docs/slurm.sh xlmr_multilabel
#SBATCH --array=1-5
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

config=$1
seed=$SLURM_ARRAY_TASK_ID

# The fit saves and stops at pre-emption (SIGTERM) and before the time limit (SIGUSR1). The requeued
# job repeats this command, which continues from that checkpoint.
srun --kill-on-bad-exit=1 .venv/bin/offspan fit --config "$config" --seed_everything "$seed" \
    --run_dir "runs/$(basename "$config" .yaml)-seed$seed" --ckpt_path last
