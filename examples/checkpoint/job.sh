#!/bin/sh
#SBATCH --ntasks=2 --cpus-per-task=2
# Usage: sbatch job.sh PROGRAM DIRECTORY

# shellcheck disable=SC2016 # Each task expands its own number.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" sh -c 'exec "$0" -file "$1/walkers-$SLURM_PROCID.npy"' "$1" "$2"
