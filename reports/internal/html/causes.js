/* global el, count, disclosure, failureBody, failurePlace, labels, linkTo, openNow, ruleView */
/* exported causesView, failureOf, mentionsView */

/** Further causes are folded away, so that the first screen has the worst. */
const LEADING_CAUSES = 10;

/**
 * @param {string} title
 * @param {string} tone
 * @param {Run} run the one that has the failures
 * @param {Cause[]} causes
 * @param {string} prefix of their addresses
 * @returns {Child}
 */
function causesView(title, tone, run, causes, prefix) {
  const rows = causes.map((cause, i) => causeRow(run, cause, i + 1, `${prefix}/${cause.id}`));
  const rest = rows.length > LEADING_CAUSES + 1 ? rows.splice(LEADING_CAUSES) : [];
  const more = disclosure("more", `${prefix}-all`, el("summary", {}, count(rest.length, "more cause")));
  more.append(...rest);
  const failures = causes.reduce((n, cause) => n + cause.members.length, 0);
  const extent = `${count(failures, "failure")} from ${count(causes.length, "cause")}${causes.length > 1 ? ", worst first" : ""}`;
  if (rows.length === 1 && !run.number) openNow(rows[0]);
  return rows.length > 0 && el("section", `card causes ${prefix} ${tone}`, el("h2", {}, title, el("span", "aside", extent)), rows, rest.length > 0 && more);
}

/**
 * @param {Run} run
 * @param {Cause} cause
 * @param {number} rank
 * @param {string} at
 * @returns {HTMLDetailsElement}
 */
function causeRow(run, cause, rank, at) {
  const [first, ...others] = cause.members;
  const result = run.byID.get(first.id);
  const failure = failureOf(run, first);
  const repeats = cause.members.some((member) => !failureOf(run, member)?.did_not_repeat);
  const summary = el("summary", {},
    el("span", "rank", String(rank)), el("span", `severity harm-${cause.severity}`, cause.severity),
    el("span", "what", cause.summary, failure && labels({ ...failure, did_not_repeat: !repeats })),
    el("span", "aside", count(cause.members.length, "failure")));
  return disclosure("cause", at, summary, () => el("div", "body",
    el("h4", {}, others.length > 0 && "Smallest reproducer", linkTo(run, `${first.id}:${first.check}`, el("code", "id", `${first.id}: ${first.check}`))),
    result && ruleView(result),
    failure ? failureBody(failure) : el("p", "message", first.headline),
    others.length > 0 && el("section", {},
      el("h4", {}, `${count(others.length, "other failure")} with this cause`),
      el("div", "mentions", others.map((member) => mentionLink(run, member))))));
}

/**
 * @param {string} title
 * @param {string} tone
 * @param {Run} run
 * @param {Mention[] | undefined} mentions
 * @returns {Child}
 */
function mentionsView(title, tone, run, mentions = []) {
  return mentions.length > 0 && el("section", `card ${tone}`,
    el("h2", {}, title, el("span", "aside", String(mentions.length))),
    el("div", "mentions", mentions.map((mention) => mentionLink(run, mention))));
}

/**
 * @param {Run} run
 * @param {Mention} mention
 * @returns {Failure | undefined}
 */
function failureOf(run, { id, check, warning }) {
  const result = run.byID.get(id);
  return (warning ? result?.warnings : result?.failures)?.find((f) => f.check === check);
}

/**
 * @param {Run} run
 * @param {Mention} mention
 * @returns {HTMLElement}
 */
function mentionLink(run, mention) {
  const { id, check, headline } = mention;
  const [result, failure] = [run.byID.get(id), failureOf(run, mention)];
  return linkTo(run, result && failure ? failurePlace(result, failure) : id,
    el("code", "id", check ? `${id}: ${check}` : id), failure && labels(failure), el("span", "gist", headline));
}
