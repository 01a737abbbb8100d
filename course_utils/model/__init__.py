"""What travels between the parts of the grader. It imports none of them."""
