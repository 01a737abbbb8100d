"""Starting and watching a student's process, from outside it."""
