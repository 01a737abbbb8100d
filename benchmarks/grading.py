"""Time whole commands side by side: this grader, stock nbgrader, stock split by hand, and Otter.

Run it with nothing else running. Every side must give the same marks, or it stops.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import workloads

from course_utils.grading.pool.kernels import Python
from course_utils.grading.pool.servers import environment

ASSIGNMENTS = ["conditional_density", "pqmass", "flows", "factor_analysis"]
PARTS = ["plain", "torch", *ASSIGNMENTS, "scale"]
CORES = len(os.sched_getaffinity(0))
STOCK = ["--Grader.enabled=False", "--Execute.timeout=600"]
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"), "1"
)
OTTER_STUDENTS = 3


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def show(what, text):
    print(f"{what:44} {text}", flush=True)


class Bench:
    def __init__(self, folder, sample, otter):
        self.folder, self.sample, self.otter = folder, sample, otter
        self.start_up = min(
            timed(
                lambda: subprocess.run(
                    [sys.executable, "-m", "nbgrader", "--version"], capture_output=True, check=True
                )
            )
            for _ in range(3)
        )
        self.ratios = {}
        show("nbgrader --version", f"{self.start_up:.2f} s on {CORES} cores")

    def compare(self, label, room):
        """Ours on the whole class; stock on it too, or on a sample whose time is scaled up."""
        ours = timed(lambda: room.nbgrader("autograde"))
        marks = room.marks()
        show(
            f"{label}: ours, {len(marks)} students", f"{ours:.1f} s, {ours / len(marks):.3f} s each"
        )
        sample = sorted(marks)[: self.sample]
        whole = workloads.copy_of(room, self.folder / f"{label}-stock", sample)
        shares = [
            workloads.copy_of(room, self.folder / f"{label}-{i}", sample[i::CORES])
            for i in range(CORES)
        ]

        def split():
            runs = [
                s.start("nbgrader", "autograde", s.name, *STOCK, env=ONE_THREAD) for s in shares
            ]
            with ThreadPoolExecutor() as readers:
                list(readers.map(subprocess.Popen.communicate, runs))

        for side, rooms, action in (
            ("stock", [whole], lambda: whole.nbgrader("autograde", *STOCK)),
            ("split stock", shares, split),
        ):
            seconds = self.start_up + (timed(action) - self.start_up) * len(marks) / len(sample)
            theirs = {who: cells for one in rooms for who, cells in one.marks().items()}
            if theirs != {who: marks[who] for who in sample}:
                differing = [
                    (who, c)
                    for who in sample
                    for c in marks[who]
                    if theirs.get(who, {}).get(c, -1) != marks[who][c]
                ]
                raise SystemExit(f"{side} gives other marks: {differing}")
            self.ratios[label, side] = seconds / ours
            show(
                f"{label}: {side}, timed on {len(sample)}",
                f"{seconds / len(marks):.2f} s each, {seconds / ours:.1f}x ours",
            )
        return ours, whole

    def synthetic(self, label):
        room = workloads.synthetic(self.folder / label, 60, torch=label == "torch")
        ours, stock = self.compare(label, room)
        if self.otter:
            each = self.time_otter(room)
            show(
                f"{label}: otter run, timed on {OTTER_STUDENTS}",
                f"{each:.2f} s each, {60 * each / ours:.0f}x ours",
            )
        if label == "plain":
            self.afterwards(label, room, stock)

    def afterwards(self, label, room, stock):
        """What a person waits for once the class is graded."""
        rerun = timed(lambda: room.nbgrader("autograde"))
        show(f"{label}: rerun, nothing changed", f"{rerun - self.start_up:+.2f} s over --version")
        ours, count = timed(lambda: room.nbgrader("generate_feedback")), len(room.marks())
        theirs = timed(lambda: stock.nbgrader("generate_feedback", *STOCK))
        theirs = self.start_up + (theirs - self.start_up) * count / len(stock.marks())
        show(f"{label}: feedback for {count}", f"{ours:.1f} s, stock takes {theirs / ours:.1f}x")
        one = timed(lambda: room.nbgrader("autograde", "--force", "--student", "s000"))
        report = timed(lambda: room.run("course", "report", room.name))
        show(f"{label}: one regrade; the report", f"{one:.1f} s; {report:.1f} s")

    def time_otter(self, room):
        folder = self.folder / f"{room.root.name}-otter"
        workloads.otter_bundle(folder)
        path = {"PATH": f"{self.otter.parent}{os.pathsep}{os.environ['PATH']}"}
        room.run(self.otter, "generate", cwd=folder)
        seconds = []
        for student, total in sorted(room.totals().items())[:OTTER_STUDENTS]:
            # Otter brings its own tests, so it gets the notebook without ours.
            nb = room.read(f"submitted/{student}/hw/hw.ipynb")
            nb["cells"] = [
                c for c in nb["cells"] if not c["metadata"].get("nbgrader", {}).get("grade")
            ]
            (folder / "hw.ipynb").write_text(json.dumps(nb))
            seconds.append(
                timed(
                    lambda: room.run(
                        self.otter, "run", "--no-logo", "hw.ipynb", cwd=folder, env=path
                    )
                )
            )
            results = json.loads((folder / "results.json").read_text())
            if sum(test.get("score", 0) for test in results["tests"]) != total:
                raise SystemExit("Otter gives other marks.")
        return statistics.mean(seconds)

    def assignment(self, name):
        room = workloads.course_assignment(self.folder / name, name, 20)
        ours, stock = self.compare(name, room)
        seconds = {who: room.result(who)["seconds"] for who in room.marks()}
        sample = sorted(seconds)[: self.sample]
        notebooks = [room.root / "autograded" / who / name / f"{name}.ipynb" for who in sample]
        bare = [sys.executable, Path(__file__).with_name("bare.py"), room.root / "source" / name]
        cpu = float(
            subprocess.check_output([*bare, *notebooks], env=environment(self.folder, Python(), {}))
        )
        limit = cpu / CORES * sum(seconds.values()) / sum(seconds[who] for who in sample)
        room.submit("s000", room.blank())
        start_up = timed(lambda: room.nbgrader("autograde"))
        show(
            f"{name}: bare cells and checks",
            f"{limit:.1f} s; ours is {(ours - start_up) / limit - 1:+.0%}, "
            f"less {start_up:.1f} s of start-up",
        )
        if name == "flows":
            room.submit("s000", room.solved())
            room.nbgrader("autograde")
            self.afterwards(name, room, stock)

    def scale(self):
        for students in (60, 600):
            room = workloads.synthetic(self.folder / f"scale-{students}", students)
            started, run, peak = time.perf_counter(), room.start("nbgrader", "autograde", "hw"), 0
            while run.poll() is None:
                peak = max(peak, psutil.Process(run.pid).memory_info().rss)
                time.sleep(0.05)
            each = (time.perf_counter() - started) / students
            if run.returncode:
                raise SystemExit(run.communicate()[0])
            show(
                f"scale: {students} students",
                f"{each:.3f} s each, main process {peak / 2**20:.0f} MB",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--sample", type=int, help="time the baselines on this many students only")
    parser.add_argument("--otter", type=Path, help="the `otter` program, to time it too")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.sample, options.otter and options.otter.absolute())
        for part in options.parts or PARTS:
            if part == "scale":
                bench.scale()
            else:
                (bench.assignment if part in ASSIGNMENTS else bench.synthetic)(part)
        ratios = [bench.ratios.get((name, "stock")) for name in ASSIGNMENTS]
        if all(ratios):
            show("four assignments: geometric mean", f"{statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
