"""Reading an assignment from source/."""
