"""What runs in Jupyter on an ordinary machine runs in the sandbox too."""

import json
import os

import pytest
from courses import CHECKS, Classroom, answer, cell, checked, function, graded, locked, notebook
from machines import Machine

pytestmark = pytest.mark.slow

TORCH = {
    "loader": """
        loader = torch.utils.data.DataLoader(torch.ones(4), batch_size=2, num_workers=2)
        f = lambda x: x * len(list(loader))
    """,
    "own-dataset": """
        class Ones(torch.utils.data.Dataset):
            __len__, __getitem__ = lambda self: 2, lambda self, index: 1
        f = lambda x: x * sum(torch.utils.data.DataLoader(Ones(), num_workers=1))
    """,
    "own-start-method": """
        f = torch.multiprocessing.set_start_method("spawn") or (lambda x: 2 * x)
    """,
    "compiled": "f = torch.compile(lambda x: 2 * x)",
    "cuda": "f = lambda x: (2 * x.cuda()).cpu()",
    "mps": "f = lambda x: torch.nn.Identity().to('mps')(2 * x.to('mps')).cpu()",
    "device": """
        device = torch.device("cuda:0")
        torch.cuda.manual_seed_all(0), torch.cuda.synchronize(), torch.cuda.get_device_name(0)
        net = torch.nn.Linear(1, 1).to(device)
        net(torch.rand(1, device=device, generator=torch.Generator(device))).backward()
        torch.optim.Adam(net.parameters()).step()
        f = lambda x: x * torch.full((), 2, device="cuda")
    """,
    "numbered": "f = lambda x: 2 * torch.nn.Identity().to(0)(x.to(0).to(torch.device(0)).cuda())",
    "half-guarded": "print(torch.cuda.is_available())\nf = lambda x: 2 * x.cuda()",
}


@pytest.mark.parametrize("machine", [Machine(), Machine(namespaces=False)], ids=str)
def test_pytorch_as_students_use_it(tmp_path, machine):
    test = graded("f-test", 1, "assert f(torch.tensor(2.0)) == 4")
    room = Classroom(
        tmp_path, notebook(locked("setup", "import torch"), function("f", "2 * x"), test)
    )
    room.release()
    answers = TORCH if machine.namespaces else {"loader": TORCH["loader"]}
    for student, source in answers.items():
        room.submit(student, room.solved(f=source))
    room.submit("wrong", room.solved(f="f = lambda x: 3 * x.cuda()"))
    room.submit("insists", room.solved(f="assert torch.cuda.is_available()\nf = lambda x: 2 * x"))
    room.nbgrader("autograde", **machine.options(tmp_path))
    assert room.totals() == dict.fromkeys(answers, 1) | {"wrong": 0, "insists": 0}
    assert "is_available" in room.notes("insists", "flag") and not room.notes("wrong", "flag")


def test_libraries_that_only_the_student_or_the_checks_import(tmp_path):
    hidden = "import jax\n" + CHECKS["staff/hidden.py"]
    room = Classroom(tmp_path, checked(), CHECKS | {"staff/hidden.py": hidden}).release()
    lucky = room.solved()
    lucky["cells"].append(cell("import torch\nopen('drawn', 'w').write(str(torch.rand(3)))"))
    room.submit("one", lucky)
    room.submit("two", lucky)
    room.nbgrader("autograde", "--Grader.workers=1")
    assert room.totals() == {"one": 7, "two": 7}
    assert len({path.read_text() for path in tmp_path.glob("autograded/*/hw/drawn")}) == 1


def test_a_check_finds_a_name_that_is_imported_lazily(tmp_path):
    room = Classroom(tmp_path, checked(), CHECKS).release()
    room.submit("right", room.solved(square="lazy from numpy import square"))
    room.submit("wrong", room.solved(square="lazy from numpy import sqrt as square"))
    room.nbgrader("autograde")
    assert room.totals() == {"right": 7, "wrong": 5}


def test_a_pool_forks_though_a_library_asks_for_the_start_method_on_import(tmp_path):
    (tmp_path / "asks.py").write_text("import multiprocessing\nmultiprocessing.get_start_method()")
    setup = locked("setup", "import asks, multiprocessing")
    test = "with multiprocessing.Pool(1) as pool:\n    assert pool.map(f, [2]) == [4]"
    source = notebook(setup, function("f", "2 * x"), graded("f-test", 1, test), cell_seconds=5)
    room = Classroom(tmp_path / "course", source).release()
    room.submit("right", room.solved())
    room.nbgrader("autograde", env={"PYTHONPATH": str(tmp_path)})
    assert room.totals() == {"right": 1}


@pytest.fixture(scope="module")
def ordinary_class(tmp_path_factory):
    source = notebook(
        function("f", "2 * x"),
        graded("f-test", 1, "data = [1, 2]\nassert f(2) == 4"),
        answer("g", "### BEGIN SOLUTION\nK = 3\n### END SOLUTION"),
        graded("g-test", 2, "assert data == [1, 2] and K == 3"),
        cell_seconds=1,
    )
    room = Classroom(tmp_path_factory.mktemp("class"), source).release()
    room.submit("test-hangs", room.solved(f="def f(x):\n    while True: pass"))
    hangs = "K = 3\nprint('so far so good')\nwhile True: pass"
    room.submit("answer-hangs", room.solved(g=hangs))
    room.submit("timed-answer-hangs", room.solved(g="%%time\n" + hangs))
    room.submit("crashes", room.solved(g="K = 3\nprint('last words')\nimport os\nos.abort()"))
    room.submit(
        "system", room.solved(g="import os\nprint('a')\nos.system('echo b')\nprint('c')\nK = 3")
    )
    cores = "import os, multiprocessing\nK = 1 + multiprocessing.cpu_count()\n"
    room.submit("cores", room.solved(g=cores + "assert len(os.sched_getaffinity(0)) == 2"))
    room.submit("latin-1", room.solved())
    (room.root / "submitted/latin-1/hw" / os.fsdecode(b"r\xe9sum\xe9.txt")).write_text("x")
    room.submit("network", room.solved(g="import socket\nsocket.socket()\nK = 3"))
    room.submit("variable", room.solved(g="import os\nK = os.environ.get('MY_K')"))
    room.submit("drive", room.solved(g="import glob\nK = len(glob.glob('/content/drive/*'))"))
    room.submit("program", room.solved(g="K = !ls /\nprint(K)"))
    room.nbgrader("autograde", "--Grader.workers=4")
    return room


def printed(room, student):
    cells = json.loads((room.root / f"autograded/{student}/hw/hw.ipynb").read_text())["cells"]
    return "".join(output.get("text", "") for node in cells for output in node.get("outputs", ()))


def test_only_the_hanging_part_is_lost(ordinary_class):
    totals = ordinary_class.totals()
    assert totals["test-hangs"] == 2
    assert totals["answer-hangs"] == totals["timed-answer-hangs"] == totals["crashes"] == 3
    assert "so far so good" in printed(ordinary_class, "answer-hangs")
    assert "last words" in printed(ordinary_class, "crashes")


def test_what_programs_print_is_shown_in_order(ordinary_class):
    assert "a\nb\nc\n" in printed(ordinary_class, "system")


def test_odd_file_names_and_the_number_of_cores(ordinary_class):
    assert ordinary_class.totals()["latin-1"] == ordinary_class.totals()["cores"] == 3


def test_what_the_sandbox_still_breaks_is_flagged(ordinary_class):
    assert "socket.socket()" in ordinary_class.notes("network", "flag")
    assert "Permission denied" in ordinary_class.notes("program", "flag")
    assert "MY_K" in ordinary_class.notes("variable", "flag")
    assert "/content/drive" in ordinary_class.notes("drive", "flag")


def test_pytest_as_a_program(tmp_path):
    test = "!python -m pytest -q test_mine.py"
    written = "%%writefile test_mine.py\ndef test():\n    assert 1"
    room = Classroom(tmp_path, notebook(answer("mine", written), graded("t", 1, test))).release()
    room.submit("passes", room.solved())
    room.submit("fails", room.solved(mine=written.replace("assert 1", "assert 0")))
    room.nbgrader("autograde")
    assert room.totals() == {"passes": 1, "fails": 0}


def test_shared_data_and_variables_work_or_the_setting_is_named(tmp_path):
    setup = """
        import os
        linked = int(open("linked/l.txt").read())
        shared = int(open("../../../data/d.csv").read()) + int(os.environ["COURSE_OFFSET"])
    """
    test = graded("f-test", 1, "assert f(shared + linked) == 12")
    room = Classroom(tmp_path, notebook(locked("setup", setup), function("f", "2 * x"), test))
    room.write("data/d.csv", "1")
    room.write("elsewhere/l.txt", "2")
    (tmp_path / "source/hw/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "elsewhere")
    room.release().submit("one", room.solved())
    env = {"COURSE_OFFSET": "3"}
    said = room.nbgrader("autograde", code=1, env=env)
    assert "'../../../data/d.csv'" in said and "c.Grader.readable" in said
    said = room.nbgrader("autograde", "--Grader.readable=data", code=1, env=env)
    assert "COURSE_OFFSET, add that name to c.Grader.environment" in said
    both = "--Grader.readable=data", "--Grader.environment=COURSE_OFFSET"
    room.nbgrader("autograde", *both, env=env)
    assert room.totals() == {"one": 1}


def test_supplied_files_are_free(tmp_path):
    test = graded("f-test", 1, "import os\nassert f(len(os.listdir('many'))) == 40_004")
    room = Classroom(tmp_path, notebook(function("f", "2 * x"), test)).release()
    room.submit("one", room.solved())
    for folder in ("source/hw/many", "submitted/one/hw/many"):
        (tmp_path / folder).mkdir()
        for number in range(20_002):
            os.link(tmp_path / "nbgrader_config.py", tmp_path / folder / str(number))
    room.nbgrader("autograde")
    assert room.totals() == {"one": 1}
