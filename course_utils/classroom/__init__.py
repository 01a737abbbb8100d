"""A course on disk, and all that touches nbgrader: settings, source, gradebook and results."""
