"""nbgrader's settings and hooks, each honoured or refused by name."""
