"""Pairs of students whose work is unusually alike: evidence for a person, never a mark.

`parts` reads what each student wrote, `wording` and `structure` cut it into features, `evidence`
weighs the features that two students share, `passages` finds them in the text again, and `section`
puts the result into the class report.
"""
