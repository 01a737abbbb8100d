const table = document.getElementById("students");
const body = table.tBodies[0];
const headers = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });

headers.forEach((header, column) => {
  header.querySelector("button")?.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    const compare = (a, b) =>
      "value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : collator.compare(a.textContent.trim(), b.textContent.trim());
    const rows = [...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
    body.append(...rows);
    headers.forEach((other) => (other.ariaSort = null));
    header.ariaSort = sign > 0 ? "ascending" : "descending";
  });
});

// Served by Jupyter, a page may not open another file, so there the path stays plain text.
if (location.protocol === "file:") {
  for (const link of document.querySelectorAll("a[data-file]")) link.href = link.dataset.file;
}
