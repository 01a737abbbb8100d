"""How soon the marking desk opens, and shows the next answer, for a large class in Chromium.

Two students' work on flows is really graded. It is then filed for every student, each with written
answers of their own, made of words drawn from the model answers.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import workloads
from browsing import FLAGS
from courses import Classroom
from desks import Marker, Server
from playwright.sync_api import sync_playwright

from course_utils.classroom import store
from course_utils.classroom.internals import open_course
from course_utils.classroom.records.gradebook import Book, Earlier, open_gradebook
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.work import listing, read_work
from course_utils.model.files import write_folder
from course_utils.model.fingerprint import digest

NAME, QUESTION = "flows", "explain_digits"
# From the key going down to the frame after the one that has the next answer and its figures.
TIMER = """() => {
  window.waits = [];
  const screen = document.querySelector(".marking");
  const frame = () => new Promise(requestAnimationFrame);
  addEventListener("keydown", async (event) => {
    if (event.key !== "Enter") return;
    const before = screen.dataset.student;
    do await frame(); while ([before, ""].includes(screen.dataset.student));
    await Promise.all([...screen.querySelectorAll("img")].map((image) => image.decode()));
    await new Promise((resolve) => setTimeout(resolve));
    waits.push(performance.now() - event.timeStamp);
  }, {capture: true});
}"""


def filled_out(notebook):
    """With copies of its figures at the end, as a student's own experiments, up to 1 MB."""
    figures = [node for node in notebook["cells"] if "image/png" in json.dumps(node)]
    while len(json.dumps(notebook)) < 1e6:
        notebook["cells"].append(figures.pop() | {"id": f"own-{len(figures)}", "metadata": {}})
    return notebook


def with_own_essays(notebook, result, words, rng):
    """One answer in twenty is the same short one."""
    for node in notebook["cells"]:
        role = node["metadata"].get("nbgrader", {})
        if role.get("solution") and node["cell_type"] == "markdown":
            essay = "\n\n".join(" ".join(rng.choices(words, k=50)) for _ in range(3))
            node["source"] = "I do not know." if rng.random() < 0.05 else essay
            result.answers[role["grade_id"]] = digest(node["source"])[:16]
    return json.dumps(notebook).encode()


def build_class(folder, size):
    examples = workloads.course_assignment(folder / "examples", NAME, 2)
    examples.nbgrader("autograde")
    graded = open_course(examples.root)
    paths = [graded.folder("autograded", NAME, s) / f"{NAME}.ipynb" for s in graded.students(NAME)]
    notebooks = [filled_out(json.loads(path.read_bytes())) for path in paths]
    results = [store.load_results(graded, NAME, student) for student in graded.students(NAME)]
    course, rng = open_course(Classroom(folder / "class", name=NAME).root), random.Random(0)
    assignment = load_assignment(course, NAME)
    models = [cell.solution for cell in assignment.notebooks[NAME].cells if cell.manual]
    words = [word for word in " ".join(models).split() if word.isalpha()]
    handed_in = [course.folder("submitted", NAME, f"s{number:04}") for number in range(size)]
    for number, submitted in enumerate(handed_in):
        submitted.mkdir(parents=True)
        os.link(paths[number % 2], submitted / f"{NAME}.ipynb")  # the desk reads only autograded/
    time.sleep(2.1)  # files that are newer than this get no listing
    with open_gradebook(course) as gradebook:
        book = Book(gradebook, assignment)
        for number, submitted in enumerate(handed_in):
            student, own = submitted.parent.name, results[number % 2]
            basis = own[NAME].basis
            basis.work, basis.listing = read_work(course, submitted).digest, listing(submitted)
            files = {f"{NAME}.ipynb": with_own_essays(notebooks[number % 2], own[NAME], words, rng)}
            book.record(student, None, own, Earlier({}))
            write_folder(
                course.folder("autograded", NAME, student), files | store.result_files(own)
            )
        book.commit()


def mark_answers(marker, count, pause):
    """Milliseconds from Enter to each next answer."""
    marker.page.evaluate("waits.length = 0")
    for number in range(count):
        marker.page.wait_for_timeout(pause * 1000)
        marker.press(str(number % 3 + 1), "Enter")
        while marker.page.evaluate("waits.length") <= number:
            marker.page.wait_for_timeout(5)
    marker.saved()
    waits = marker.page.evaluate("waits")
    median, high = statistics.median(waits), statistics.quantiles(waits, n=20)[-1]
    print(
        f"next answer, {count} marked with {pause:g} s on each: median {median:.0f} ms, "
        f"95th percentile {high:.0f} ms, longest {max(waits):.0f} ms"
    )


def measure(room, home, answers):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        commanded = time.monotonic()
        server = Server(room, home, NAME)
        try:
            listening = time.monotonic()
            page.goto(server.address)
            page.wait_for_selector(".questions")
            print(f"the server listens {listening - commanded:.2f} s after the command")
            print(f"the overview shows {time.monotonic() - listening:.2f} s after that")
            page.close()
            marker = Marker(browser, server, "Synthetic TA")
            marker.see(QUESTION)
            chosen = time.monotonic()
            marker.page.click(f"text={QUESTION}")
            marker.answer()
            print(f"the first answer shows {time.monotonic() - chosen:.2f} s after it is chosen")
            marker.page.evaluate(TIMER)
            mark_answers(marker, answers, pause=0.5)
            mark_answers(marker, answers // 2, pause=0)
            assert not marker.errors, marker.errors
        finally:
            server.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=600)
    parser.add_argument("--answers", type=int, default=100, help="How many to mark.")
    parser.add_argument("--folder", type=Path, help="Keep the class here, and use it next time.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        if not (folder / "class").exists():
            build_class(folder, options.students)
            shutil.copytree(folder / "class", folder / "unmarked", ignore=_all_but_records)
        shutil.copytree(folder / "unmarked", folder / "class", dirs_exist_ok=True)
        room = Classroom.__new__(Classroom)
        room.root, room.name = folder / "class", NAME
        (room.root / ".grading.lock.desk.json").unlink(missing_ok=True)
        sizes = [path.stat().st_size for path in room.root.glob("autograded/*/*/*.ipynb")]
        print(f"{len(sizes)} notebooks of {statistics.fmean(sizes) / 1e6:.2f} MB")
        measure(room, Path(scratch) / "jupyter", options.answers)


def _all_but_records(_, names):
    return [name for name in names if not name.startswith("gradebook")]


if __name__ == "__main__":
    main()
