"""Stamped outputs and the $cmd contract, local and on Slurm. Knows nothing of speech."""

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
GC_THRESHOLD = 200_000  # at Python's own, collections during imports and list-making cost a tenth of a short job
