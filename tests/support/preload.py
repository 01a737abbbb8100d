"""What the warm parent does once, so that the commands forked from it need not."""

import gc
import importlib
import pkgutil

import nbgrader.apps.nbgraderapp  # noqa: F401
import pytest  # noqa: F401

import course_utils

NOT_FOR_COMMANDS = (".lab", ".checks", ".marking", ".sandbox", ".pytest_plugin", ".solution")

for module in pkgutil.walk_packages(course_utils.__path__, "course_utils."):
    if not any(part in module.name for part in NOT_FOR_COMMANDS):
        importlib.import_module(module.name)
importlib.import_module("alembic.script")
importlib.import_module("sqlalchemy.dialects.sqlite")
importlib.import_module("sqlalchemy.orm").configure_mappers()
gc.collect()
gc.freeze()
