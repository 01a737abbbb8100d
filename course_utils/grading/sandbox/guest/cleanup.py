"""Ending a student's processes and removing their files. The fork server and checkers do this."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path


def kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def remove_folder(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):  # student code made it unreadable, or absurdly deep
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)
