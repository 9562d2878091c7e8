/* global el, badge, causesView, changePlace, hero, linkTo, mentionsView, remarksView, resultBody, searchText, statusBar, filterBar */
/* exported comparisonPage */

/** With more runs than this, the matrix has only numbers and signs, as it has on a phone. */
const MOST_WIDE_COLUMNS = 6;

/**
 * @param {Comparison} comparison
 * @param {Run[]} runs
 * @returns {Page}
 */
function comparisonPage(comparison, runs) {
  const [before, after] = runs;
  const groups = comparison.areas.map((area) => {
    const rows = area.ids.map((id) => matrixRow(id, runs));
    const heading = el("tr", {}, el("th", { scope: "rowgroup", colspan: String(runs.length + 1) }, area.name));
    return { rows, element: el("tbody", {}, heading, rows.map((row) => row.element)) };
  });
  const filters = [{ tag: "disagreeing", label: "runs disagree" }, { tag: "failing", label: "any fails" }, { tag: "uneven", label: "any skips" }];
  const atFirst = ["disagreeing", "failing"].find((tag) => groups.some((group) => group.rows.some((row) => row.tags.includes(tag))));
  const tools = filterBar(groups, filters, { atFirst, oneAtATime: true });
  const heads = runs.map((run) => el("th", { scope: "col", title: run.label }, el("b", "number", run.number), el("span", "name", run.label)));
  const dialog = resultDialog(runs);
  const children = [
    hero(comparison.verdict, comparison.summary, "", [
      el("ol", "runs", runs.map((run) => el("li", {},
        el("b", "number", run.number), el("b", {}, run.label), el("span", "aside", run.totals), statusBar(run.results)))),
      remarksView(comparison.remarks),
    ]),
    causesView("Newly failing", "failed", after, comparison.newly_failing ?? [], "newly-failing"),
    mentionsView("No longer judged", "inconclusive", before, comparison.unjudged),
    causesView("Newly passing", "passed", before, comparison.newly_passing ?? [], "newly-passing"),
    el("section", {}, tools.element, el("table", { "class": runs.length > MOST_WIDE_COLUMNS ? "matrix narrow" : "matrix", "aria-label": "Matrix" },
      el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "Id"), heads)), groups.map((group) => group.element))),
    dialog.element,
  ];
  return { children, show: (place) => (tools.show({ ...place, at: "" }), dialog.show(place)) };
}

/**
 * @param {string} id
 * @param {Run[]} runs
 * @returns {Listed}
 */
function matrixRow(id, runs) {
  const cells = runs.map((run) => {
    const result = run.byID.get(id);
    if (!result) return el("td", "aside", "–");
    const link = linkTo(run, id, badge(result.status));
    link.ariaLabel = `${id} on ${run.label}: ${result.status}`;
    return el("td", {}, link);
  });
  const present = runs.flatMap((run) => run.byID.get(id) ?? []);
  const failing = present.filter((result) => result.status === "failed" || result.status === "known").length;
  const passing = present.filter((result) => result.status === "passed" || result.status === "fixed").length;
  // A run that skipped the id has no opinion on it, and so disagrees with none.
  const tags = { disagreeing: failing > 0 && passing > 0, failing: failing > 0, uneven: failing + passing > 0 && failing + passing < runs.length };
  return {
    id,
    element: el("tr", { "data-id": id }, el("th", { scope: "row", title: present[0].rule ?? "" }, el("code", {}, id)), cells),
    text: present.map(searchText).join(" "),
    tags: Object.entries(tags).flatMap(([tag, holds]) => (holds ? tag : [])),
  };
}

/**
 * Makes the dialog, which is open while the address names a result.
 *
 * @param {Run[]} runs
 * @returns {{element: HTMLElement, show: (place: Place) => void}}
 */
function resultDialog(runs) {
  const element = el("dialog", { "aria-label": "Result", "closedby": "any" });
  const close = el("button", { type: "button" }, "Close");
  let addressed = false;
  close.addEventListener("click", () => element.close());
  element.addEventListener("close", () => {
    if (!addressed || element.open) return;
    if (history.state?.followed) history.back();
    else changePlace({ at: "", run: "" });
  });

  /** @param {Place} place */
  function show({ at, run: number }) {
    const candidates = runs.filter((run) => !number || run.number === number).flatMap((run) => (
      run.results.filter((result) => `${at}:`.startsWith(`${result.id}:`)).map((result) => ({ run, result }))));
    const found = candidates.findLast(({ result }) => result.failures?.some((f) => `${result.id}:${f.check}`.startsWith(at))) ?? candidates.at(-1);
    addressed = Boolean(found);
    if (!found) {
      element.close();
      element.replaceChildren();
      return;
    }
    const { run, result } = found;
    element.dataset.place = result.id;
    element.replaceChildren(el("header", {}, badge(result.status), el("code", "id", result.id), el("span", "gist", run.label), close), resultBody(run, result));
    if (!element.open) element.showModal();
  }

  return { element, show };
}
