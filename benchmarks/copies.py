"""CPU time and memory of the search for copies, from the files on disk to the report's section.

The class is made from the tests' model-written answer sets. Each student's answers are drawn
from them and scrambled, so they are of real length, and more alike than real ones. Each notebook
holds figures, as one that has been run does. Ten students copy, and must come first.
"""

import argparse
import ast
import base64
import multiprocessing
import random
import re
import resource
import tempfile
import time
from pathlib import Path

import workloads
from answer_sets import filled_in, independent_sets

from course_utils.classroom.internals import open_course
from course_utils.copying.section import copying_section

NAME = "conditional_density"
COPIES = 10
CHANGED = 0.3  # the share of a drawn answer's words, operators and numbers that is replaced
OPERATORS = [ast.Add(), ast.Sub(), ast.Mult(), ast.Div(), ast.Pow(), ast.MatMult()]


def scrambled_code(source, rng):
    tree, suffix = ast.parse(source), rng.randrange(1000)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id != "np":
            node.id += f"_{suffix}"
        elif isinstance(node, ast.arg):
            node.arg += f"_{suffix}"
        elif isinstance(node, ast.BinOp) and rng.random() < CHANGED:
            node.op = rng.choice(OPERATORS)
        elif isinstance(node, ast.Constant) and rng.random() < CHANGED:
            node.value = type(node.value or 0)(rng.randrange(100))
    comments = [scrambled_prose(comment, rng) for comment in re.findall("#(.*)", source)]
    return "\n# ".join([ast.unparse(tree), *comments])


def scrambled_prose(text, rng):
    words = text.split()
    return " ".join(rng.choice(words) if rng.random() < CHANGED else word for word in words)


def build_class(folder, size, figure_kb):
    room = workloads.Classroom(folder, name=NAME).release()
    rng, sets, release = random.Random(0), list(independent_sets().values()), room.blank()
    code_cells = [node for node in release["cells"] if node["cell_type"] == "code"]
    for node in code_cells[-10:]:
        png = base64.b64encode(rng.randbytes(75 * figure_kb)).decode()
        node["outputs"] = [{"output_type": "display_data", "data": {"image/png": png}}]
    for number in range(size - COPIES):
        answers = {}
        for name in sets[0]:
            scrambled = scrambled_prose if name.startswith("explain") else scrambled_code
            answers[name] = scrambled(rng.choice(sets)[name], rng)
        room.submit(f"s{number:04}", filled_in(release, answers))
        if number < COPIES:
            room.submit(f"s{number:04}-copy", filled_in(release, answers))
    time.sleep(2.1)  # a search of files that are newer than this is not remembered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=600)
    parser.add_argument("--figure-kb", type=int, default=1000, help="In each notebook.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments = folder, options.students, options.figure_kb
        builder = multiprocessing.Process(target=build_class, args=arguments)
        builder.start()  # apart, so that its memory is not counted
        builder.join()
        assert builder.exitcode == 0
        course = open_course(Path(folder))
        for run in ("search", "again, unchanged"):
            cpu, wall = time.process_time(), time.monotonic()
            section = copying_section(course, NAME)
            cpu, wall = time.process_time() - cpu, time.monotonic() - wall
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{run:18} {cpu:6.2f} CPU s {wall:6.2f} s {megabytes:5.0f} MB at most")
    pairs = re.findall(r"<span><bdi>(\S+)</bdi> and <bdi>(\S+)</bdi>", section)
    assert [second for first, second in pairs[:COPIES]] == [f"{p[0]}-copy" for p in pairs[:COPIES]]
    print(re.search(r"\d+ pairs among \d+ students", section)[0], f"in {len(section):,} characters")


if __name__ == "__main__":
    main()
