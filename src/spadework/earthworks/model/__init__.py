"""What a job and its plan are made of. Lengths are metres in the job's grid: x east, y north, z up."""
