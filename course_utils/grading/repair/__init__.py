"""From the files that a student handed in to a notebook that can be run."""
