/* global el, changePlace, matchesAll, searchBox */
/* exported filterBar */

/**
 * @typedef {{element: HTMLElement, text: string, tags: string[], id: string}} Listed a row that can be searched and filtered
 * @typedef {{element: HTMLElement, rows: Listed[], narrowed?: (on: boolean) => void}} Group
 * @typedef {{tag: string, label: string}} Filter
 */

/** In an address, this turns off the filter that a report starts with. */
const NO_FILTER = "all";

/**
 * Makes the search box and the filters for some rows. Both are kept in the address. A row that the address names is
 * shown whatever they say.
 *
 * @param {Group[]} groups
 * @param {Filter[]} filters those that admit no row are left out
 * @param {{atFirst?: string, oneAtATime?: boolean}} options
 * @returns {{element: HTMLElement, show: (place: Place) => void}}
 */
function filterBar(groups, filters, { atFirst = "", oneAtATime = false }) {
  const rows = groups.flatMap((group) => group.rows);
  /** @type {string[]} */
  let pressed = [];
  const search = searchBox("Search ids, rules and failures", () => choose(pressed));
  const counted = el("output", "aside");
  const showHidden = el("button", { type: "button", class: "unhide" });
  showHidden.addEventListener("click", () => {
    choose([]);
    search.focus();
  });
  const chips = filters.flatMap(({ tag, label }) => {
    const n = rows.filter((row) => row.tags.includes(tag)).length;
    const button = el("button", { type: "button", class: `chip ${tag}` }, label, el("b", {}, String(n)));
    button.addEventListener("click", () => choose(pressed.includes(tag) ? pressed.filter((t) => t !== tag) : [...(oneAtATime ? [] : pressed), tag]));
    return n > 0 ? { tag, button } : [];
  });

  /** @param {string[]} tags */
  function choose(tags) {
    const place = { at: "", q: search.value, show: tags.join() === atFirst ? "" : tags.join() || NO_FILTER };
    changePlace(place);
    show(place);
  }

  /** @param {Place} place */
  function show({ at, q = "", show: tags }) {
    pressed = (tags || atFirst).split(",").filter((tag) => chips.some((chip) => chip.tag === tag));
    if (search.value !== q) search.value = q;
    for (const chip of chips) chip.button.ariaPressed = String(pressed.includes(chip.tag));
    const matches = matchesAll(q);
    const narrowing = pressed.length > 0 || q.trim() !== "";
    let [shown, filteredOut] = [0, 0];
    for (const row of rows) {
      const [found, admitted] = [matches(row.text), pressed.length === 0 || pressed.some((tag) => row.tags.includes(tag))];
      row.element.hidden = !(found && admitted) && !`${at}:`.startsWith(`${row.id}:`);
      if (!row.element.hidden) shown++;
      else if (found) filteredOut++;
    }
    for (const group of groups) {
      group.element.hidden = group.rows.every((row) => row.element.hidden);
      group.narrowed?.(narrowing);
    }
    counted.textContent = narrowing ? `${shown} of ${rows.length} shown` : "";
    showHidden.hidden = filteredOut === 0;
    showHidden.textContent = q.trim() ? `The filter hides ${filteredOut} more that match: show them` : `The filter hides ${filteredOut}: show all`;
  }

  const element = el("div", { class: "toolbar", role: "search" }, search, chips.map((chip) => chip.button), el("span", "counted", counted, showHidden));
  // A table's heading sticks below the toolbar, whose height depends on how it wraps.
  new ResizeObserver(() => element.parentElement?.style.setProperty("--toolbar", `${element.offsetHeight}px`)).observe(element);
  return { element, show };
}
