/* global el, disclosure, linkTo */
/* exported scorecardView */

/** The degrees of support, worst first, and the status whose colour and sign each takes. */
const SUPPORT = [["missing", "failed"], ["partly", "warning"], ["supported", "passed"]];

/**
 * @param {Run} run
 * @returns {Child}
 */
function scorecardView(run) {
  const features = run.features ?? [];
  const groups = SUPPORT.map(([support, tone]) => ({ support, tone, rows: features.filter((f) => f.support === support) })).filter((g) => g.rows.length > 0);
  const counts = groups.map(({ support, tone, rows }) => el("span", tone, `${rows.length} ${support}`));
  const card = disclosure("card scorecard", "scorecard", el("summary", {}, el("h2", {}, "Features"), el("span", "counts", counts)));
  card.append(el("ul", {}, groups.flatMap(({ tone, rows }) => rows.map((feature) => featureRow(run, feature, tone)))));
  card.open = features.some((feature) => feature.support !== "supported");
  return features.length > 0 && card;
}

/**
 * @param {Run} run
 * @param {Feature} feature
 * @param {string} tone
 * @returns {HTMLElement}
 */
function featureRow(run, { name, support, passed, failed, skipped, evidence }, tone) {
  const extent = [passed + failed > 0 && `${passed}/${passed + failed} passed`, skipped > 0 && `${skipped} skipped`];
  const label = el("code", "id", name);
  return el("li", {}, el("span", `badge ${tone}`, support), evidence ? linkTo(run, evidence, label) : label, el("span", "aside", extent.filter(Boolean).join(", ")));
}
