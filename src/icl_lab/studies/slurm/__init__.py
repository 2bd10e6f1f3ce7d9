"""Running a study's jobs on a Slurm cluster."""
