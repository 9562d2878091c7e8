/* global el, badge, hero, matchesAll, resultBody, searchBox, searchText, statusBar */
/* exported comparisonPage */

/** @typedef {{element: HTMLElement, text: string, differs: boolean}} MatrixRow */

/**
 * @param {Comparison} comparison
 * @param {Run[]} runs
 * @returns {Child[]}
 */
function comparisonPage(comparison, runs) {
  const columns = runs.map((run) => new Map(run.results.map((result) => [result.id, result])));
  const dialog = el("dialog", { "aria-label": "Result", "closedby": "any" });
  const show = (/** @type {number} */ column, /** @type {string} */ id) => showResult(dialog, runs[column].label, columns[column].get(id));
  const groups = comparison.areas.map((area) => {
    const rows = area.ids.map((id) => matrixRow(id, columns.map((column) => column.get(id)), runs, show));
    const heading = el("tr", {}, el("th", { scope: "rowgroup", colspan: String(runs.length + 1) }, area.name));
    return { rows, element: el("tbody", {}, heading, rows.map((row) => row.element)) };
  });
  const heads = runs.map((run) => el("th", { scope: "col" }, run.label, statusBar(run.results), el("span", "aside", run.totals)));
  const route = runs.map((run) => run.label).join(comparison.verdict ? " → " : " · ");
  return [
    hero(comparison.verdict, comparison.summary, route, [comparison.remark && el("p", "remark", comparison.remark)]),
    changesView("Newly failing", "failed", comparison.newly_failing, (id) => show(1, id)),
    changesView("Newly passing", "passed", comparison.newly_passing, (id) => show(0, id)),
    matrixToolbar(groups),
    el("div", { "class": "matrix", "tabindex": "0", "role": "region", "aria-label": "Matrix" },
      el("table", {}, el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "Id"), heads)), groups.map((group) => group.element))),
    dialog,
  ];
}

/**
 * @param {string} id
 * @param {(Result | undefined)[]} results
 * @param {Run[]} runs
 * @param {(column: number, id: string) => void} show
 * @returns {MatrixRow}
 */
function matrixRow(id, results, runs, show) {
  const present = results.flatMap((result) => result ?? []);
  const cells = results.map((result, column) => {
    if (!result) return el("td", "aside", "–");
    const button = el("button", { "type": "button", "aria-label": `${id} on ${runs[column].label}: ${result.status}` }, badge(result.status));
    button.addEventListener("click", () => show(column, id));
    return el("td", {}, button);
  });
  return {
    element: el("tr", { "data-id": id }, el("th", { scope: "row", title: present[0].rule ?? "" }, el("code", {}, id)), cells),
    text: present.map(searchText).join(" "),
    differs: present.some((result) => result.status !== present[0].status || result.failures?.length),
  };
}

/**
 * @param {{element: HTMLElement, rows: MatrixRow[]}[]} groups
 * @returns {HTMLElement}
 */
function matrixToolbar(groups) {
  const rows = groups.flatMap((group) => group.rows);
  const search = searchBox("Search ids, rules and failures", apply);
  const onlyDiffering = el("input", { type: "checkbox" });
  const shown = el("output", "aside");
  onlyDiffering.checked = rows.some((row) => row.differs);
  onlyDiffering.addEventListener("change", apply);

  function apply() {
    const matches = matchesAll(search.value);
    for (const row of rows) row.element.hidden = !matches(row.text) || (onlyDiffering.checked && !row.differs);
    for (const group of groups) group.element.hidden = group.rows.every((row) => row.element.hidden);
    shown.textContent = `${rows.filter((row) => !row.element.hidden).length} of ${rows.length} shown`;
  }

  apply();
  return el("div", { class: "toolbar", role: "search" }, search, el("label", {}, onlyDiffering, "Only failures and differences"), shown);
}

/**
 * @param {string} title
 * @param {string} tone
 * @param {Change[] | undefined} changes
 * @param {(id: string) => void} show
 * @returns {Child}
 */
function changesView(title, tone, changes, show) {
  return changes && el("section", `changes ${tone}`, el("h2", {}, title), changes.map((change) => {
    const button = el("button", { type: "button" }, el("code", "id", `${change.id}: ${change.check}`), el("span", "gist", change.headline));
    button.addEventListener("click", () => show(change.id));
    return button;
  }));
}

/**
 * @param {HTMLDialogElement} dialog
 * @param {string} label
 * @param {Result | undefined} result
 */
function showResult(dialog, label, result) {
  if (!result) return;
  const close = el("button", { type: "button" }, "Close");
  close.addEventListener("click", () => dialog.close());
  dialog.replaceChildren(el("header", {}, badge(result.status), el("code", "id", result.id), el("span", "gist", label), close), resultBody(result));
  dialog.showModal();
}
