#!/bin/sh
#SBATCH --ntasks=2 --cpus-per-task=2
# Usage: sbatch job.sh PROGRAM DIRECTORY

# Slurm signals this shell too. If that ended it, the job would be over before the tasks had saved.
trap '' TERM
# shellcheck disable=SC2016 # Each task expands its own number.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" sh -c 'exec "$0" -file "$1/walkers-$SLURM_PROCID.npy"' "$1" "$2"
