/* global STATUSES, el, badge, count, lazily, matchesAll, resultBody, searchBox, searchText */
/* exported runPage, hero, statusBar */

/** Beyond this many results, a failing run shows only its failures at first. */
const SHORT_LIST = 30;

/** @typedef {{result: Result, text: string, element: HTMLDetailsElement}} ResultRow */
/** @typedef {{element: HTMLDetailsElement, rows: ResultRow[], openAtFirst: boolean}} AreaSection */

/**
 * @param {Run} run
 * @returns {Child[]}
 */
function runPage(run) {
  const byID = new Map(run.results.map((result) => [result.id, result]));
  const areas = run.areas.map((area) => areaSection(area.name, area.ids.flatMap((id) => byID.get(id) ?? []), run.areas.length === 1));
  areas.sort((a, b) => Number(isFailing(b)) - Number(isFailing(a)));
  const rows = areas.flatMap((area) => area.rows);
  const failing = rows.filter((row) => row.result.status === "failed");
  if (rows.length === 1 || failing.length === 1) (failing[0] ?? rows[0]).element.open = true;

  const head = hero(run.verdict, run.label, `${run.totals}. ${run.effort}.`, [
    rows.length > 1 && statusBar(run.results),
    el("dl", "facts", runFacts(run).map(([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value)))),
    (run.problems ?? []).map((line) => el("p", "remark failed", line)),
    (run.remarks ?? []).map((line) => el("p", "remark", line)),
  ].flat());
  if (rows.length === 1) return [head, el("div", "area", rows[0].element)];
  return [head, runToolbar(run.results, areas), ...areas.map((area) => area.element)];
}

/**
 * @param {AreaSection} area
 * @returns {boolean}
 */
function isFailing(area) {
  return area.rows.some((row) => row.result.status === "failed");
}

/**
 * @param {Run} run
 * @returns {[string, string | undefined][]}
 */
function runFacts(run) {
  return [
    ["Broker", run.target.address],
    ["Profile", run.target.profile],
    ["Level", run.target.client ? "" : run.options?.level],
    ["Without", run.options?.without?.join(", ")],
    ["Seed", run.command === "replay" || run.command === "tap" ? "" : run.seed],
    ["Shard", run.shard && `${run.shard.index}/${run.shard.count}`],
    ["Digest", run.digest],
    ["Started", run.started?.replace("T", " ").replace("Z", " UTC")],
  ];
}

/**
 * @param {string | undefined} verdict
 * @param {string} title
 * @param {string} summary
 * @param {Child[]} more
 * @returns {HTMLElement}
 */
function hero(verdict, title, summary, more) {
  const tone = { "PASS": "passed", "FAIL": "failed", "NO VERDICT": "inconclusive" }[verdict ?? ""] ?? "skipped";
  return el("header", `hero ${tone}`,
    el("h1", {}, verdict && el("span", "verdict", verdict), el("span", {}, title)),
    el("p", "summary", summary),
    more);
}

/**
 * @param {Result[]} results
 * @returns {[string, number][]} how many results have each status that occurs
 */
function tally(results) {
  /** @type {[string, number][]} */
  const counts = STATUSES.map((status) => [status, results.filter((result) => result.status === status).length]);
  return counts.filter(([, n]) => n > 0);
}

/**
 * @param {Result[]} results
 * @returns {HTMLElement}
 */
function statusBar(results) {
  return el("span", { "class": "bar", "aria-hidden": "true" }, tally(results).map(([status, n]) => {
    const part = el("span", status);
    part.style.flexGrow = String(n);
    return part;
  }));
}

/**
 * @param {string} name
 * @param {Result[]} results
 * @param {boolean} alone
 * @returns {AreaSection}
 */
function areaSection(name, results, alone) {
  const urgency = (/** @type {Result} */ result) => Math.min(STATUSES.indexOf(result.status), STATUSES.indexOf("passed"));
  const rows = results.toSorted((a, b) => urgency(a) - urgency(b)).map(resultRow);
  const counts = tally(results).map(([status, n]) => el("span", status, `${n} ${status}`));
  const summary = el("summary", {}, el("h2", {}, name), el("span", "counts", counts), statusBar(results));
  const element = el("details", "area", summary, rows.map((row) => row.element));
  element.open = alone || results.some((result) => urgency(result) <= STATUSES.indexOf("inconclusive"));
  return { element, rows, openAtFirst: element.open };
}

/**
 * @param {Result} result
 * @returns {ResultRow}
 */
function resultRow(result) {
  const checks = (result.failures ?? []).filter((f) => result.status === "known" || !f.known).map((f) => f.check);
  // A fixed case has one rule, which says more than the name of its check.
  const gist = ((result.family || !result.rule) && checks.join(", ")) || (result.status === "skipped" && result.reason) || result.rule;
  const summary = el("summary", {},
    badge(result.status), el("code", "id", result.id), el("span", "gist", gist),
    el("span", "aside", result.warnings ? count(result.warnings.length, "warning") : result.family && count(result.cases, "case")));
  const element = lazily(el("details", { "class": "result", "data-id": result.id }, summary), () => resultBody(result));
  summary.addEventListener("click", () => history.replaceState(null, "", `#${encodeURI(result.id)}`));
  return { result, text: searchText(result), element };
}

/**
 * @param {Result[]} results
 * @param {AreaSection[]} areas
 * @returns {HTMLElement}
 */
function runToolbar(results, areas) {
  const search = searchBox("Search ids, rules and failures", apply);
  const shown = el("output", "aside");
  const filters = tally(results).map(([status, n]) => filter(status, n, (result) => result.status === status));
  const warned = results.filter((result) => result.warnings).length;
  if (warned > 0) filters.push(filter("warning", warned, (result) => Boolean(result.warnings)));

  /**
   * @param {string} name
   * @param {number} n
   * @param {(result: Result) => boolean} admits
   */
  function filter(name, n, admits) {
    const button = el("button", { "type": "button", "class": `chip ${name}`, "aria-pressed": "false" }, name, el("b", {}, String(n)));
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed !== "true");
      apply();
    });
    return { button, admits };
  }

  function apply() {
    const pressed = filters.filter((f) => f.button.ariaPressed === "true");
    const matches = matchesAll(search.value);
    const filtering = pressed.length > 0 || search.value.trim() !== "";
    let total = 0;
    for (const area of areas) {
      for (const row of area.rows) {
        row.element.hidden = !matches(row.text) || (pressed.length > 0 && !pressed.some((f) => f.admits(row.result)));
        total += Number(!row.element.hidden);
      }
      area.element.hidden = area.rows.every((row) => row.element.hidden);
      area.element.open = filtering || area.openAtFirst;
    }
    shown.textContent = filtering ? `${total} of ${results.length} shown` : "";
  }

  if (results.length > SHORT_LIST && !location.hash && results.some((result) => result.status === "failed")) filters[0].button.click();
  return el("div", { class: "toolbar", role: "search" }, search, filters.map((f) => f.button), shown);
}
