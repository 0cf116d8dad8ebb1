"""Experiments and timings. The Makefile runs each as python -m benchmarks.NAME."""

import os

# As the command does: BLAS gets one thread, and cores go to workers.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
