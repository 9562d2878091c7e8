/* global el, badge, command, count, duration, timelineView */
/* exported lazily, resultBody, searchText */

/**
 * @param {Result} result
 * @returns {string} what a search looks through
 */
function searchText(result) {
  const failures = [...(result.failures ?? []), ...(result.warnings ?? [])];
  const words = failures.flatMap((f) => [f.check, f.message, f.sent, f.want, f.got]);
  return [result.id, result.rule, result.reason, ...words].join(" ");
}

/**
 * Shows all that is known of one result.
 *
 * @param {Result} result
 * @returns {HTMLElement}
 */
function resultBody(result) {
  const failures = result.failures ?? [];
  const marks = Object.entries(result.marks ?? {}).map(([name, n]) => ({ name, value: n.toLocaleString("en") }));
  return el("div", "body",
    result.rule && el("p", "rule", result.rule),
    el("p", "aside", resultFacts(result).join(" · ")),
    result.reason && el("p", "remark", result.inconclusive ? `${count(result.inconclusive, "case")} inconclusive: ` : "Skipped: ", result.reason),
    failures.filter((f) => !f.known).map((f, i) => failureView(result, f, "failed", i === 0)),
    failures.filter((f) => f.known).map((f) => failureView(result, f, "known", failures.length === 1)),
    (result.warnings ?? []).map((f) => failureView(result, f, "warning", false)),
    figuresView("Figures", result.figures ?? []),
    result.explanations && el("section", {}, el("h4", {}, "Why"), el("pre", { tabindex: "0" }, result.explanations.join("\n"))),
    result.timeline && timelineView(result.timeline),
    figuresView("Cases that reached each state", marks),
  );
}

/**
 * @param {Result} result
 * @returns {string[]}
 */
function resultFacts(result) {
  const facts = [result.level && `level ${result.level}`, result.source];
  if (result.cases > 0) {
    facts.push(result.family ? count(result.cases, "case") : "", count(result.frames, "frame"), duration(result.wall_seconds * 1e9));
    facts.push(result.virtual_seconds ? `${duration(result.virtual_seconds * 1e9)} of virtual time` : "");
  }
  return facts.flatMap((fact) => fact || []);
}

/**
 * @param {string} title
 * @param {{name: string, value: string}[]} figures
 * @returns {Child}
 */
function figuresView(title, figures) {
  const pairs = figures.map((figure) => el("div", {}, el("dt", {}, figure.name), el("dd", {}, figure.value)));
  return pairs.length > 0 && el("section", {}, el("h4", {}, title), el("dl", "figures", pairs));
}

/**
 * Builds a disclosure's content when it is first opened, since a report may have hundreds of timelines.
 *
 * @param {HTMLDetailsElement} details
 * @param {() => Node} build
 * @returns {HTMLDetailsElement}
 */
function lazily(details, build) {
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

/**
 * @param {Result} result
 * @param {Failure} failure
 * @param {string} status
 * @param {boolean} open
 * @returns {HTMLElement}
 */
function failureView(result, failure, status, open) {
  const extent = result.family && `${failure.count} of ${count(result.cases, "case")}, first in case ${failure.case}`;
  const summary = el("summary", {}, badge(status), el("code", "check", failure.check), el("span", "aside", extent));
  const details = lazily(el("details", `failure ${status}`, summary), () => failureBody(failure));
  details.open = open;
  return details;
}

/**
 * @param {Failure} failure
 * @returns {HTMLElement}
 */
function failureBody(failure) {
  const lines = /** @type {const} */ (["sent", "want", "got"]).filter((name) => failure[name]);
  return el("div", "body",
    failure.message !== `wanted ${failure.want}, got ${failure.got}` && el("p", "message", failure.message),
    failure.known_reason && el("p", "remark", "Known: ", failure.known_reason),
    lines.length > 0 && el("dl", "difference", lines.map((name) => el("div", name, el("dt", {}, name), el("dd", {}, marked(failure, name))))),
    stepsView(failure),
    (failure.replay || failure.rerun) && el("section", {},
      el("h4", {}, "Run it again", scenarioLink(failure)),
      [failure.replay, failure.rerun].map((line) => line && command(line))),
    failure.timeline && timelineView(failure.timeline),
  );
}

/**
 * Where wanted and got are mostly alike, marks the words that only one of them has.
 *
 * @param {Failure} failure
 * @param {"sent" | "want" | "got"} name
 * @returns {Child[]}
 */
function marked(failure, name) {
  const words = (/** @type {string | undefined} */ line) => (line ?? "").split(/([\s,{}]+)/);
  const own = words(failure[name]);
  const other = new Set(words(name === "want" ? failure.got : failure.want));
  const alike = name !== "sent" && own.filter((word) => !other.has(word)).length <= own.length / 4;
  return own.map((word) => (alike && !other.has(word) ? el("mark", {}, word) : word));
}

/**
 * @param {Failure} failure
 * @returns {Child}
 */
function stepsView(failure) {
  const mostSteps = 500;
  const steps = failure.steps ?? [];
  const offending = failure.timeline?.events?.find((event) => event.offending)?.step;
  const items = steps.slice(0, mostSteps).map((step, i) => el("li", i + 1 === offending ? "offending" : {}, step));
  const note = [failure.shrunk_from && `shrunk from ${failure.shrunk_from}`, steps.length > mostSteps && `the first ${mostSteps} are shown`];
  return items.length > 0 && el("section", {},
    el("h4", {}, count(steps.length, "step"), el("span", "aside", note.filter(Boolean).join(", "))),
    el("ol", { class: "steps", tabindex: "0", "aria-label": "Steps" }, items));
}

/**
 * Offers the scenario from within the page, which often travels without its folder.
 *
 * @param {Failure} failure
 * @returns {Child}
 */
function scenarioLink(failure) {
  if (!failure.scenario || !failure.file) return null;
  const href = URL.createObjectURL(new Blob([failure.scenario], { type: "application/octet-stream" }));
  return el("a", { href, download: failure.file.replace(/.*\//, "") }, "Save the scenario");
}
