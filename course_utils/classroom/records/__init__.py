"""The gradebook, and the history of all that people have entered in it."""
