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
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import workloads

from course_utils.grading.pool.kernels import Python
from course_utils.grading.pool.servers import environment

ASSIGNMENTS = ["conditional_density", "pqmass", "flows", "factor_analysis"]
PARTS = ["plain", "torch", *ASSIGNMENTS, "variational", "diffusion", "data", "scale"]
CORES = len(os.sched_getaffinity(0))
STOCK = ["--Grader.enabled=False", "--Execute.timeout=600"]
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"), "1"
)
OTTER_STUDENTS = 3
SLOWER_WAYS_STUDENTS = 10


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def show(what, text):
    print(f"{what:52} {text}", flush=True)


class Bench:
    def __init__(self, folder, options):
        self.folder, self.options = folder, options
        self.otter = options.otter and options.otter.absolute()
        version = [sys.executable, "-m", "nbgrader", "--version"]
        self.start_up = min(
            timed(lambda: subprocess.run(version, capture_output=True, check=True))
            for _ in range(3)
        )
        self.ratios = defaultdict(list)  # stock's time over ours, for the first four assignments
        show("nbgrader --version", f"{self.start_up:.2f} s on {CORES} cores")

    def scaled(self, seconds, sample, room, start_up=None):
        """From a sample to the whole class."""
        start_up = start_up or self.start_up
        return start_up + (seconds - start_up) * len(room.marks()) / len(sample)

    def compare(self, label, room, sample_size):
        """Ours on the whole class; stock on it too, or on a sample whose time is scaled up."""
        ours = timed(lambda: room.nbgrader("autograde"))
        count = len(room.marks())
        show(f"{label}: ours, {count} students", f"{ours:.1f} s, {ours / count:.3f} s each")
        sample = sorted(room.marks())[:sample_size]
        twin = workloads.copy_of(room, self.folder / f"{label}-stock", sample)
        stock = self.scaled(timed(lambda: twin.nbgrader("autograde", *STOCK)), sample, room)
        require_same_marks("stock", room, [twin])
        each = f"{stock / count:.2f} s each, {stock / ours:.1f}x ours"
        show(f"{label}: stock, timed on {len(sample)}", each)
        if self.options.split:
            self.split_stock(label, room, sample, ours)
        return ours, stock, twin

    def split_stock(self, label, room, sample, ours):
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

        seconds = self.scaled(timed(split), sample, room)
        require_same_marks("split stock", room, shares)
        show(f"{label}: split stock, timed on {len(sample)}", f"{seconds / ours:.1f}x ours")

    def synthetic(self, label):
        room = workloads.synthetic(self.folder / label, 60, torch=label == "torch")
        sample = self.options.sample and self.options.sample * (8 if label == "plain" else 2)
        ours, _, twin = self.compare(label, room, sample)
        if self.otter:
            each = self.time_otter(room)
            show(
                f"{label}: otter run, timed on {OTTER_STUDENTS}",
                f"{each:.2f} s each, {60 * each / ours:.0f}x ours",
            )
        if label == "plain":
            self.afterwards(label, room, twin)
        else:
            self.cells_alone(label, room, ours)

    def cells_alone(self, label, room, ours):
        bare = [sys.executable, Path(__file__).with_name("bare.py")]
        bare += room.root.glob("autograded/*/hw/hw.ipynb")
        started = time.perf_counter()
        warm = float(subprocess.check_output(bare, env=environment(self.folder, Python(), {})))
        cold = time.perf_counter() - started
        show(f"{label}: its cells alone", f"{cold:.1f} s; ours is {ours / cold - 1:+.0%}")
        show(f"{label}: the same, less imports", f"{warm:.1f} s; ours is {ours / warm - 1:+.0%}")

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
        room = workloads.course_assignment(self.folder / name, name, self.options.students)
        ours, stock, twin = self.compare(name, room, self.options.sample)
        sample = sorted(twin.marks())
        feedback = timed(lambda: room.nbgrader("generate_feedback"))
        theirs = timed(lambda: twin.nbgrader("generate_feedback", *STOCK))
        to_feedback = stock + self.scaled(theirs, sample, room)

        def report(what, seconds, stocks):
            show(f"{name}: {what}", f"{seconds:.1f} s, stock takes {stocks / seconds:.1f}x")
            self.ratios[what] += [stocks / seconds] * (name in ASSIGNMENTS)

        report("to marks", ours, stock)
        report("to feedback", ours + feedback, to_feedback)
        every_cell, unsaved = self.slower_ways(room, sample[:SLOWER_WAYS_STUDENTS])
        report("to marks, every cell run", every_cell, stock)
        report("to feedback, no saved outputs", unsaved + feedback, to_feedback)
        marks = room.marks()
        check = workloads.edit_a_check(room)
        report("regrade for one check", timed(lambda: room.nbgrader("autograde")), stock)
        workloads.edit_prose(room)
        seconds = timed(lambda: room.nbgrader("autograde")) - self.start_up
        show(f"{name}: regrade for prose", f"{seconds:+.1f} s over --version")
        if room.marks() != marks:
            raise SystemExit(f"The regrades after editing {check} and the prose moved a mark.")

    def slower_ways(self, room, sample):
        """Our times with every cell run, and with no saved outputs, scaled from a sample."""
        twin = workloads.copy_of(room, self.folder / f"{room.name}-sample", sample)
        every_cell = timed(lambda: twin.nbgrader("autograde", "--Grader.run_every_cell=True"))
        require_same_marks("A run of every cell", room, [twin])
        workloads.clear_outputs(twin)
        unsaved = timed(lambda: twin.nbgrader("autograde", "--force"))
        require_same_marks("A run without saved outputs", room, [twin])
        twin.submit(sample[0], {"cells": []})  # unreadable, so all its time is start-up
        start_up = timed(lambda: twin.nbgrader("autograde", code=1))
        return (self.scaled(seconds, sample, room, start_up) for seconds in (every_cell, unsaved))

    def data(self):
        """What 40 further students cost, with and without 1 GB of supplied data."""
        for megabytes in (0, 1024):
            room = workloads.with_data(self.folder / f"data-{megabytes}", 44, megabytes)
            few = watched(room, "--student=s00[0-3]")
            many = watched(room, "--force")
            stored = sum(path.stat().st_size for path in room.root.glob("autograded/*/*/*"))
            if set(room.totals().values()) != {1}:
                raise SystemExit("A student could not read the data.")
            show(
                f"data: {megabytes} MB, each further student",
                f"{(many.seconds - few.seconds) / 40:.3f} s, {stored / 44 / 1024:.0f} KB stored; "
                f"memory {few.megabytes:.0f} MB for 4 and {many.megabytes:.0f} for 44",
            )

    def scale(self):
        for students in (60, 600):
            room = workloads.synthetic(self.folder / f"scale-{students}", students)
            run = watched(room)
            each = f"{run.seconds / students:.3f} s each, {run.megabytes:.0f} MB"
            show(f"scale: {students} students", each)


def watched(room, *options):
    """Autograde's time, and the most memory that its processes held together."""
    started, run, peak = time.perf_counter(), room.start("nbgrader", "autograde", "hw", *options), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            main_process = psutil.Process(run.pid)
            processes = [main_process, *main_process.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
        with suppress(subprocess.TimeoutExpired):
            run.wait(0.2)
    if run.returncode:
        raise SystemExit(run.communicate()[0])
    return SimpleNamespace(seconds=time.perf_counter() - started, megabytes=peak / 2**20)


def require_same_marks(side, room, others):
    marks = room.marks()
    for other in others:
        for who, theirs in other.marks().items():
            if differing := [name for name in marks[who] if theirs.get(name) != marks[who][name]]:
                raise SystemExit(f"{side} gives {who} other marks in {', '.join(differing)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--students", type=int, default=30, help="in each of our assignments")
    parser.add_argument("--sample", type=int, help="time stock on this many students only")
    parser.add_argument("--split", action="store_true", help="time stock split over the cores too")
    parser.add_argument("--otter", type=Path, help="the `otter` program, to time it too")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options)
        for part in options.parts or PARTS:
            if part in ("plain", "torch"):
                bench.synthetic(part)
            elif part in ("scale", "data"):
                getattr(bench, part)()
            else:
                bench.assignment(part)
        for what, ratios in bench.ratios.items():
            if len(ratios) == len(ASSIGNMENTS):
                show(f"first four: {what}", f"{statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
