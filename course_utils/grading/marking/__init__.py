"""The checker process: it plans which cells to run, runs them, and judges the run."""
