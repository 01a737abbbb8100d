"""Where each student stands: staleness, lateness and totals. Nothing here writes."""
