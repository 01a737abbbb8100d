// The lists show each row's standing, and a dash where there is no score.

const LIST_VIEWS = [
  "AssignmentUI",
  "NotebookUI",
  "StudentUI",
  "StudentSubmissionUI",
  "StudentSubmittedNotebookUI",
  "SubmissionUI",
  "SubmittedNotebookUI",
];
// The most pressing first, which is how the column sorts.
const LABELS = {
  "not graded": "danger",
  "awaiting marking": "info",
  graded: "success",
  excused: "default",
  "no submission": "default",
};

function showStanding(row, model) {
  for (const key of ["score", "code_score", "written_score", "task_score"]) {
    if (model.get(key) === null || model.get(`average_${key}`) === null) {
      const name = key.replace("_", "-");
      row.find(`.${name}, .avg-${name}`).attr("data-order", -1).text("–");
    }
  }
  const status = model.get("standing");
  const label = $("<span>").addClass(`label label-${LABELS[status]}`).text(status);
  if (status && row.find(".status").length) {
    row.find(".status").attr("data-order", Object.keys(LABELS).indexOf(status)).html(label);
  } else if (status && model.get("score") === null) {
    row.find(".score").html(label);
  }
  if (model.get("remark")) {
    row.find(".status, .score").first().append($('<div class="remark">').text(model.get("remark")));
  }
}

for (const view of LIST_VIEWS.map((name) => window[name]).filter(Boolean)) {
  const stockRender = view.prototype.render;
  view.prototype.render = function () {
    stockRender.call(this);
    showStanding(this.$el, this.model);
  };
}
