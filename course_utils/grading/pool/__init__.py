"""Where jobs run: on this machine's checker processes, or on a Dask cluster."""
