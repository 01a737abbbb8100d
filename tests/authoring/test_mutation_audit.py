from courses import Classroom, ordinary


def test_a_misspelt_exercise_is_an_error_rather_than_a_pass(tmp_path):
    room = Classroom(tmp_path, ordinary())
    output = room.run("course", "audit", "--mutate", "--only", "root", "--only", "sqare", code=1)
    assert "hw has no exercise sqare to mutate, only double, square, root." in output
