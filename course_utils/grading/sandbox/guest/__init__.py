"""What runs inside a student's process, beside their code. Nothing here can be trusted.

It runs in the Python that the notebook's kernelspec names, so it keeps to Python 3.10 and imports
only ipykernel, NumPy, `course_utils.checks` and the two sandbox bindings.
"""
