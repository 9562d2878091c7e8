/* global STATUSES, el, badge, causesView, count, disclosure, gapsView, labels, mentionsView, openNow, resultBody, scorecardView, searchText, filterBar, topologyView */
/* exported runPage, hero, remarksView, statusBar */

/** Beyond this many results, a failing run shows only its failures at first. */
const SHORT_LIST = 30;

/**
 * @param {Run} run
 * @returns {Page}
 */
function runPage(run) {
  const head = hero(run.verdict, run.label, `${run.totals}. ${run.effort}.`, [
    run.results.length > 1 && statusBar(run.results),
    el("dl", "facts", runFacts(run).map(([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value)))),
    (run.problems ?? []).map((line) => el("p", "remark failed", line)),
    remarksView(run.remarks),
  ].flat());
  if (run.results.length === 1) {
    return { children: [head, el("div", "card", openNow(resultRow(run, run.results[0]).element)), gapsView(run)], show: () => {} };
  }

  const areas = run.areas.map((area) => areaSection(run, area));
  areas.sort((a, b) => Number(isFailing(b)) - Number(isFailing(a)));
  const filters = [...STATUSES, "warning"].map((tag) => ({ tag, label: tag }));
  const tools = filterBar(areas, filters, { atFirst: run.results.length > SHORT_LIST && areas.some(isFailing) ? "failed" : "" });
  const children = [
    head,
    topologyView(run),
    causesView("Causes", "failed", run, run.causes, "cause"),
    scorecardView(run),
    gapsView(run),
    mentionsView("Warnings", "warning", run, run.warnings),
    mentionsView("Fixed", "fixed", run, run.fixed),
    el("section", {}, tools.element, areas.map((area) => area.element)),
  ];
  return { children, show: tools.show };
}

/**
 * @param {Group} area
 * @returns {boolean}
 */
function isFailing(area) {
  return area.rows.some((row) => row.tags.includes("failed"));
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
    ["Seed", ["replay", "tap", "check"].includes(run.command ?? "") ? "" : run.seed],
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
  const tone = { "PASS": "passed", "FAIL": "failed", "FIXED": "fixed", "NO VERDICT": "inconclusive" }[verdict ?? ""] ?? "skipped";
  return el("header", `hero ${tone}`,
    el("h1", {}, verdict && el("span", "verdict", verdict), el("span", {}, title)),
    summary && el("p", "summary", summary),
    more);
}

/**
 * @param {string[]} [lines]
 * @returns {Child}
 */
function remarksView(lines = []) {
  return lines.length > 0 && el("ul", "remark", lines.map((line) => el("li", {}, line)));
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
 * @param {Run} run
 * @param {Area} area
 * @returns {Group}
 */
function areaSection(run, { name, ids }) {
  const results = ids.flatMap((id) => run.byID.get(id) ?? []);
  const urgency = (/** @type {Result} */ result) => Math.min(STATUSES.indexOf(result.status), STATUSES.indexOf("passed"));
  const rows = results.toSorted((a, b) => urgency(a) - urgency(b)).map((result) => resultRow(run, result));
  const counts = tally(results).map(([status, n]) => el("span", status, `${n} ${status}`));
  const element = disclosure("area", `area/${name}`, el("summary", {}, el("h2", {}, name), el("span", "counts", counts), statusBar(results)));
  element.append(...rows.map((row) => row.element));
  const openAtFirst = run.areas.length === 1 || results.some((result) => urgency(result) <= STATUSES.indexOf("inconclusive"));
  /** @type {boolean | undefined} */
  let narrowing;
  return { element, rows, narrowed(on) {
    if (on || on !== narrowing) element.open = on || openAtFirst;
    narrowing = on;
  } };
}

/**
 * @param {Run} run
 * @param {Result} result
 * @returns {Listed & {element: HTMLDetailsElement}}
 */
function resultRow(run, result) {
  const failures = (result.failures ?? []).filter((f) => result.status === "known" || !f.known);
  // A fixed case has one rule, which says more than the name of its check.
  const gist = ((result.family || !result.rule) && failures.map((f) => f.check).join(", ")) || (result.status === "skipped" && result.reason) || result.rule;
  const summary = el("summary", {},
    badge(result.status), el("code", "id", result.id), el("span", "gist", gist), failures.length === 1 && labels(failures[0]),
    el("span", "aside", result.warnings ? count(result.warnings.length, "warning") : result.family && count(result.cases, "case")));
  return {
    id: result.id,
    element: disclosure("result", result.id, summary, () => resultBody(run, result)),
    text: searchText(result),
    tags: result.warnings ? [result.status, "warning"] : [result.status],
  };
}
