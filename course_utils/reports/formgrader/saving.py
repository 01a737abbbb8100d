"""Saving what a TA enters. A save that is refused, or that fails, says why.

A request may give `was`, what its fields held when the TA saw them. If someone else has saved
another value since, it is answered with status 409 and that value.
"""

import functools
from collections.abc import Callable
from typing import Any

from nbgrader.api import MissingEntry
from nbgrader.server_extensions.formgrader.base import check_notebook_dir, check_xsrf
from sqlalchemy.exc import OperationalError
from tornado import web

from course_utils.classroom.settings.exact_times import home_zone
from course_utils.model.errors import GradingError
from course_utils.model.times import UnclearTime, read_typed_time
from course_utils.reports.formgrader import summary
from course_utils.reports.formgrader.request import course_of
from course_utils.reports.typed_marks import read_mark
lazy from course_utils.reports import content


class _Refused(Exception):
    def __init__(self, status: int, problem: str, **more: Any) -> None:
        self.status, self.answer = status, {"problem": problem, **more}


def _endpoint(method: Callable[..., dict[str, Any]]) -> Any:
    """Calls the method with the request's JSON object, and answers with what it returns."""

    @web.authenticated
    @check_xsrf
    @check_notebook_dir
    @functools.wraps(method)
    def answer(handler: Any, *ids: str) -> None:
        form = handler.get_json_body()
        try:
            if not isinstance(form, dict) or not isinstance(form.get("was", {}), dict):
                raise _Refused(400, "The request is not a JSON object of fields.")
            status, body = 200, method(handler, form, *ids)
        except _Refused as refusal:
            status, body = refusal.status, refusal.answer
        except MissingEntry:
            status, body = 404, {"problem": "The gradebook no longer has this cell."}
        except (GradingError, OSError, OperationalError) as error:
            status, body = 503, {"problem": f"{getattr(error, 'orig', error)}".rstrip(".") + "."}
        handler.set_status(status)
        handler.write(body)

    return answer


@_endpoint
def save_mark(handler: Any, form: dict[str, Any], grade_id: str) -> dict[str, Any]:
    grade = handler.gradebook.find_grade_by_id(grade_id)
    limits = {"manual_score": grade.max_score, "extra_credit": None}
    try:
        values = {key: read_mark(form[key], limits[key]) for key in limits if key in form}
    except GradingError as error:
        raise _Refused(400, str(error)) from None
    _assign(handler, grade, values, form.get("was", {}))
    if "manual_score" in values:
        grade.needs_manual_grade = grade.manual_score is None and grade.auto_score is None
    handler.gradebook.db.commit()
    saved = grade.to_dict()
    if course := course_of(handler):
        found = summary.look_up(course, saved["assignment"], saved["student"], saved["notebook"])
        saved["standing"] = {"status": found.status, "text": str(found)}
    return saved


@_endpoint
def save_comment(handler: Any, form: dict[str, Any], comment_id: str) -> dict[str, Any]:
    comment = handler.gradebook.find_comment_by_id(comment_id)
    _assign(handler, comment, {"manual_comment": _text(form) or None}, form.get("was", {}))
    handler.gradebook.db.commit()
    return comment.to_dict()


@_endpoint
def preview_comment(handler: Any, form: dict[str, Any]) -> dict[str, Any]:
    return {"html": str(content.comment(_text(form)))}


def _text(form: dict[str, Any]) -> str:
    text = form.get("manual_comment") or ""
    if not isinstance(text, str):
        raise _Refused(400, "A comment must be text.")
    return text.encode(errors="replace").decode()


def _assign(handler: Any, row: Any, values: dict[str, Any], was: dict[str, Any]) -> None:
    # A write that changes nothing holds the row, so that no other save comes after the comparison.
    db, table = handler.gradebook.db, row.__table__
    db.execute(table.update().filter_by(id=row.id).values(id=row.id))
    db.refresh(row)
    for key, value in values.items():
        now = getattr(row, key)
        if key in was and now not in (was[key], value, ""):
            raise _Refused(409, "Someone else has changed this meanwhile.", theirs=now)
        setattr(row, key, value)


def refusing_unclear_times(stock_put: Any) -> Any:
    """For the editor of an assignment's deadline."""

    @web.authenticated
    def put(handler: Any, assignment_id: str) -> None:
        form = handler.get_json_body()
        if local := form.get("duedate_notimezone"):
            zone = form.get("duedate_timezone") or ""
            try:
                read_typed_time(f"{local} {zone}", home_zone(handler.coursedir.config))
            except UnclearTime as why:
                handler.set_status(400)
                handler.write({"problem": f"{why}."})
                return
        stock_put(handler, assignment_id)

    return put
