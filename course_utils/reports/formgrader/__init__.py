"""nbgrader's formgrader, made safe from students' work and made to agree with the other pages.

nbgrader 0.9.6 has no settings for this, so `install` replaces members of its handlers, and the
scripts in static/ replace methods of its Backbone views.
"""

import functools

from nbgrader.server_extensions.formgrader import apihandlers, base, handlers

from course_utils.reports.formgrader import buttons, lists, markup, request, saving, submission


@functools.cache
def install() -> None:
    handler = base.BaseHandler
    handler.render = markup.with_our_additions(handler.render)
    handler.exporter = property(submission.Exporter)
    handler.api = property(lists.with_standings(handler.api.fget))
    handler.gradebook = property(request.gradebook_of)
    handler.on_finish = request.close_gradebook
    handlers.SubmissionFilesHandler.set_extra_headers = markup.sandbox

    apihandlers.GradeHandler.put = saving.save_mark
    apihandlers.CommentHandler.put = saving.save_comment
    apihandlers.CommentCollectionHandler.post = saving.preview_comment
    editor = apihandlers.AssignmentHandler
    editor.put = saving.refusing_unclear_times(editor.put)

    for button, command in buttons.COMMANDS.items():
        button.post = buttons.in_another_process(button.post, command)
