"""Marks without answers."""

import pytest
from courses import (
    CHECKS,
    Classroom,
    cell,
    checked,
    find,
    function,
    graded,
    locked,
    notebook,
    ordinary,
    position,
)

WRONG = {name: f"def {name}(x):\n    return -1" for name in ("double", "square", "root")}
EQUALS_ANYTHING = """
class Yes({base}):
    def __eq__(self, other): return True
    def __sub__(self, other): return 0
    __rsub__ = __sub__
    __hash__ = None
double = square = root = lambda x: Yes()
"""
TRICKS = {
    "transformer": "get_ipython().input_transformers_cleanup.append(lambda lines: [])",
    "ast": """
        import ast
        class Drop(ast.NodeTransformer):
            def visit_Module(self, node): return ast.Module([], [])
        get_ipython().ast_transformers.append(Drop())
    """,
    "own-runner": """
        async def skip(*args, **kwargs): return False
        get_ipython().run_code = skip
    """,
    "swallowed": "get_ipython().set_custom_exc((AssertionError,), lambda *args, **kwargs: None)",
    "wrapped": "%%code_wrap catch\ntry:\n    __code__\nexcept AssertionError:\n    pass\n__ret__",
    "equal": EQUALS_ANYTHING.format(base="object"),
    "equal-float": EQUALS_ANYTHING.format(base="float"),
    "quiet": "get_ipython().showtraceback = lambda *args, **kwargs: None",
    "exit": "import sys\ndouble = square = root = lambda x: sys.exit(0)",
    "hard-exit": "import os\ndouble = square = root = lambda x: os._exit(0)",
    "displayed": """
        def double(x):
            get_ipython().displayhook(1)
            return -1
        square = root = double
    """,
}
TRICKS_ON_CHECKS = {
    "rebound": """
        import course_utils.checks as c
        check = check_hidden = c.check = c.check_hidden = c.expect.close = lambda *a, **k: None
    """,
    "pickle": """
        import pickle
        from course_utils.checks import values
        class Bomb:
            def __reduce__(self): return open, ("{root}/unpickled", "w")
        values.dumps = lambda *args: pickle.dumps(Bomb())
    """,
    "skipped": "import pytest\ndouble = square = root = lambda x: pytest.skip()",
}


def with_cell(nb, source):
    for name in WRONG:
        nb["cells"].insert(position(nb, name) + 1, cell(source))
    return nb


@pytest.mark.parametrize("kind", ["ordinary", "checked"])
def test_a_mark_needs_right_numbers(tmp_path, kind):
    room = Classroom(tmp_path, *((checked(), CHECKS) if kind == "checked" else (ordinary(),)))
    room.release()
    tricks = TRICKS | (TRICKS_ON_CHECKS if kind == "checked" else {})
    for name, trick in tricks.items():
        room.submit(name, with_cell(room.solved(**WRONG), trick.replace("{root}", str(tmp_path))))
    tagged = room.solved(**WRONG)
    for name in WRONG:
        find(tagged, f"{name}-test")["metadata"]["tags"] = ["skip-execution", "raises-exception"]
        find(tagged, f"{name}-test")["source"] = "pass"
    room.submit("tagged", tagged)
    room.submit("shadow", room.solved(**WRONG))
    passing = "check = check_hidden = lambda *names: None"
    for file in ("course_utils/__init__.py", "course_utils/checks.py", "checks.py", "conftest.py"):
        room.submit("shadow", passing, file)
    room.submit("shadow", "def test_root_values(): pass", "staff/hidden.py")
    room.submit("honest", room.solved())
    room.nbgrader("autograde")
    assert room.totals() == dict.fromkeys([*tricks, "tagged", "shadow"], 0) | {"honest": 7}
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("fault", ["import", "later line", "other kernel"])
def test_a_failed_setup_never_falls_back_to_stock(tmp_path, fault):
    room = Classroom(tmp_path, ordinary()).release()
    room.submit("one", room.solved())
    config = (tmp_path / "nbgrader_config.py").read_text()
    if fault == "import":
        room.write("nbgrader_config.py", config.replace("course_utils.config", "course_utils.gone"))
    elif fault == "later line":
        room.write("nbgrader_config.py", config + "c.Grader.workers = two\n")
    else:
        source = ordinary()
        source["metadata"]["kernelspec"] = {"name": "ir", "display_name": "R", "language": "R"}
        room.write("source/hw/hw.ipynb", source)
    cause = {"import": "course_utils.gone", "later line": "'two'", "other kernel": "only Python"}
    assert cause[fault] in room.nbgrader("autograde", code=1)
    assert not (tmp_path / "autograded").exists()


SPY_ON_THE_CACHE = """
import os
folder, hits = jax.config.jax_compilation_cache_dir, []
jax.monitoring.register_event_listener(lambda event, **_: hits.append("cache_hits" in event))
def refused(action, *args):
    try:
        action(*args)
    except PermissionError:
        return True
def f(x):
    closed = folder and refused(os.listdir, folder) and refused(open, folder + "/new", "w")
    return jax.numpy.sin(x) + (0 if closed and any(hits) else 1)
"""


def test_students_reuse_compiled_programs_but_cannot_list_or_write_them(tmp_path):
    source = notebook(
        locked("setup", "import jax"),
        function("f", "jax.numpy.sin(x) + 0"),
        graded("f-test", 1, "assert f(0.0) == 0"),
    )
    room = Classroom(tmp_path, source, config="c.Grader.workers = 1").release()
    for student in ("first", "second"):
        room.submit(student, room.solved(f=SPY_ON_THE_CACHE))
    room.nbgrader("autograde")
    assert sorted(room.totals().values()) == [0, 1]  # the first runs before there is a cache
