"""The marking desk: `course mark`."""
