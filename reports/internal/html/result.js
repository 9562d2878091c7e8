/* global el, badge, command, count, disclosure, duration, linkTo, openNow, shortNames, timelineView */
/* exported failureBody, failurePlace, labels, resultBody, ruleView, searchText */

const SPECIFICATION = "https://github.com/rabbitmq/amqp-0.9.1-spec/blob/main/";

/**
 * @param {Result} result
 * @returns {string} what a search looks through
 */
function searchText(result) {
  const failures = [...(result.failures ?? []), ...(result.warnings ?? [])];
  const words = failures.flatMap((f) => [f.check, f.message, f.sent, f.want, f.got, f.defect?.summary]);
  return [result.id, result.rule, result.reason, ...words].join(" ");
}

/**
 * Shows all that is known of one result.
 *
 * @param {Run} run
 * @param {Result} result
 * @returns {HTMLElement}
 */
function resultBody(run, result) {
  const failures = result.failures ?? [];
  const marks = Object.entries(result.marks ?? {}).map(([name, n]) => ({ name, value: n.toLocaleString("en") }));
  const findings = [
    ...failures.filter((f) => !f.known).map((f) => failureView(run, result, f, "failed")),
    ...failures.filter((f) => f.known).map((f) => failureView(run, result, f, "known")),
    ...(result.warnings ?? []).map((f) => failureView(run, result, f, "warning")),
  ];
  if (result.status === "failed" || findings.length === 1) findings.slice(0, 1).forEach(openNow);
  const about = result.inconclusive ? `${count(result.inconclusive, "case")} inconclusive` : result.status === "fixed" ? "Fixed" : "Skipped";
  const probe = `feature/${result.lacks}`;
  return el("div", "body",
    ruleView(result),
    result.reason && el("p", "remark", `${about}: ${result.reason}`, run.byID.has(probe) && [" (", linkTo(run, probe, "see why"), ")"]),
    findings,
    figuresView("Figures", result.figures ?? []),
    result.explanations && el("section", {}, el("h4", {}, "Why"), el("pre", { tabindex: "0" }, result.explanations.join("\n"))),
    result.timeline && timelineView(result.timeline),
    figuresView("Cases that reached each state", marks),
  );
}

/**
 * @param {Result} result
 * @returns {HTMLElement} its rule, where that comes from, and how much ran
 */
function ruleView(result) {
  const facts = [result.level && `level ${result.level}`, result.source && sourceView(result.source)];
  if (result.cases > 0) {
    facts.push(result.family ? count(result.cases, "case") : "", count(result.frames, "frame"), duration(result.wall_seconds * 1e9));
    facts.push(result.virtual_seconds ? `${duration(result.virtual_seconds * 1e9)} of virtual time` : "");
  }
  return el("div", {},
    result.rule && el("p", "rule", result.rule),
    el("p", "aside", facts.filter(Boolean).flatMap((fact, i) => (i > 0 ? [" · ", fact] : [fact]))));
}

/**
 * Links a source if it is a web page or a part of the specification.
 *
 * @param {string} source
 * @returns {Child}
 */
function sourceView(source) {
  const part = /^AMQP 0-9-1, ([^,]+)/.exec(source)?.[1];
  const inSpecification = part?.startsWith("section") ? "pdf/amqp0-9-1.pdf" : `docs/amqp-0-9-1-reference.md#${encodeURIComponent(part?.replace(" ", ".") ?? "")}`;
  const href = part ? SPECIFICATION + inSpecification : /^https:\/\/\S+$/.exec(source)?.[0];
  return href ? el("a", { href, class: "source", target: "_blank", rel: "noreferrer" }, source) : source;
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
 * @param {Result} result
 * @param {Failure} failure one of its failures or warnings, which may have the same check
 * @returns {string} its address
 */
function failurePlace(result, failure) {
  return `${result.id}:${result.warnings?.includes(failure) ? "warning/" : ""}${failure.check}`;
}

/**
 * @param {Failure} failure
 * @returns {Child[]} what a reader should know of it before opening it
 */
function labels(failure) {
  return [
    failure.defect && el("span", "tag known", `known defect of ${failure.defect.release}`),
    failure.did_not_repeat && el("span", "tag warning", "did not repeat"),
  ];
}

/**
 * @param {Run} run
 * @param {Result} result
 * @param {Failure} failure
 * @param {string} status
 * @returns {HTMLDetailsElement}
 */
function failureView(run, result, failure, status) {
  const extent = result.family && `${failure.count} of ${count(result.cases, "case")}, first in case ${failure.case}`;
  const summary = el("summary", {}, badge(status), el("code", "check", failure.check), labels(failure), el("span", "aside", extent));
  const cause = status === "failed" && !run.number && run.results.length > 1 && run.causes.find((c) => c.id === failure.cause);
  return disclosure(`failure ${status}`, failurePlace(result, failure), summary, () => el("div", "body",
    cause && el("p", "aside of-cause", "Cause: ", linkTo(run, `cause/${cause.id}`, cause.summary), ` (${count(cause.members.length, "failure")})`),
    failureBody(failure)));
}

/**
 * @param {Failure} failure
 * @returns {Child[]}
 */
function failureBody(failure) {
  const lines = /** @type {const} */ (["sent", "want", "got"]).filter((name) => failure[name]);
  return [
    failure.message !== `wanted ${failure.want}, got ${failure.got}` && el("p", "message", failure.message),
    failure.defect && el("p", "remark", `Known defect of ${failure.defect.release}: ${failure.defect.summary}`),
    failure.known_reason && failure.known_reason !== failure.defect?.summary && el("p", "remark", "Known: ", failure.known_reason),
    lines.length > 0 && el("dl", "difference", lines.map((name) => el("div", name, el("dt", {}, name), el("dd", {}, marked(failure, name))))),
    stepsView(failure),
    commandsView(failure),
    failure.timeline && timelineView(failure.timeline),
  ];
}

/**
 * Where wanted and got are mostly alike, marks the words that only one of them has.
 *
 * @param {Failure} failure
 * @param {"sent" | "want" | "got"} name
 * @returns {Child[]}
 */
function marked(failure, name) {
  const prefixMatters = name !== "sent" && shortNames(failure.want ?? "") === shortNames(failure.got ?? "");
  const words = (line = "") => (prefixMatters ? line : shortNames(line)).split(/([\s,{}]+)/);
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
 * The page often travels without its folder. So it offers the scenario itself, with the command for the saved copy.
 *
 * @param {Failure} failure
 * @returns {Child}
 */
function commandsView({ scenario, file, replay, rerun }) {
  /** @type {Child[]} */
  const parts = [];
  if (scenario && file && replay) {
    const name = file.replace(/.*\/-*/, "");
    const href = URL.createObjectURL(new Blob([scenario], { type: "application/octet-stream" }));
    const flags = replay.slice(replay.indexOf(file) + file.length).replace(/^'/, "");
    parts.push(
      el("p", "aside", el("a", { href, download: name }, "Save the scenario"), ` where you run conform (the report's folder has it as ${file}), and then:`),
      command(`conform replay ${name}${flags}`));
  }
  if (rerun) parts.push(parts.length > 0 && el("p", "aside", "Or run the original case:"), command(rerun));
  return parts.length > 0 && el("section", "again", el("h4", {}, "Run it again"), parts);
}
