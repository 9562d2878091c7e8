/* global el, count, disclosure */
/* exported gapsView */

/**
 * Lists the states of the reference broker that no scenario of the run reached.
 * @param {Run} run
 * @returns {Child}
 */
function gapsView({ gaps = [], unreached = 0 }) {
  const card = disclosure("card gaps", "gaps", el("summary", {}, el("h2", {}, "Never reached"), el("span", "counts", count(unreached, "state"))));
  card.append(el("ul", {}, gaps.map(({ situation, conditions }) =>
    el("li", {}, el("code", "id", situation), " ", el("span", "aside", conditions ? `with ${conditions.join(", ")}` : "at all")))));
  return gaps.length > 0 && card;
}
