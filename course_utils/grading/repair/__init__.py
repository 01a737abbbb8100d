"""From the files that a student handed in to a notebook that can be run.

`choose_files` picks each notebook's file and calls `rebuild`, which runs the other steps. In all of
them a *slot* is the index of one of the instructor's cells, and a *position* that of a student's.
"""
