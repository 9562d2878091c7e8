/* global el, count, describeRow, drawHeading, drawRow, layOut, matchesAll, searchBox, timeAxis, withGaps, withVariables */
/* exported timelineView */

const ROW_HEIGHT = 26;
const ROWS_IN_VIEW = 20;
/** Rows drawn beyond each edge of the view, so that scrolling shows no blank. */
const SPARE_ROWS = 12;

/**
 * @param {Timeline} timeline
 * @returns {HTMLElement}
 */
function timelineView(timeline) {
  return new Diagram(timeline).element;
}

/** A sequence diagram. Only the rows in view exist as elements, so that its length does not matter. */
class Diagram {
  static made = 0;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.layout = layOut(timeline);
    this.id = `timeline-${++Diagram.made}`;
    /** @type {Row[]} those that pass the filters */
    this.rows = [];
    this.selected = 0;
    this.offence = this.layout.rows.find((row) => row.event.offending);

    this.search = searchBox("Filter events", () => this.filter());
    this.routine = el("input", { type: "checkbox" });
    this.routine.checked = this.layout.rows.filter((row) => !row.routine).length < ROWS_IN_VIEW / 2 && !this.layout.rows.some((row) => row.event.step);
    this.routine.addEventListener("change", () => this.filter());
    this.axis = timeAxis(this.layout, (ns) => this.select(this.rows.findLastIndex((row) => row.event.ns <= ns), true));
    this.sheet = el("div", "sheet");
    this.view = el("div", { "class": "rows", "role": "listbox", "tabindex": "0", "aria-label": "Events; use the arrow keys" }, this.sheet);
    this.view.addEventListener("scroll", () => this.draw(), { passive: true });
    this.view.addEventListener("keydown", (event) => this.onKey(event));
    this.detail = el("div", "detail");
    this.hidden = el("output", "aside");

    const frame = el("div", "frame", this.axis.element, drawHeading(this.layout), this.view, this.detail);
    this.element = el("section", "timeline", this.title(), frame);
    withVariables(this.element, { "lanes": this.layout.lanes.length, "row": ROW_HEIGHT, "in-view": ROWS_IN_VIEW });
    this.filter();
    // Scrolling has no effect until the diagram is in the page.
    const placed = new ResizeObserver(() => {
      if (this.view.clientHeight === 0) return;
      placed.disconnect();
      this.showOffence();
    });
    placed.observe(this.view);
  }

  /** @returns {HTMLElement} */
  title() {
    const { events, omitted_before: before, omitted_after: after } = this.timeline;
    const extent = [count(events?.length ?? 0, "event"), before && `${before} earlier left out`, after && `${after} later left out`];
    const jump = el("button", { type: "button" }, "Go to the failure");
    jump.addEventListener("click", () => {
      this.search.value = "";
      this.filter();
      this.showOffence();
      this.view.focus({ preventScroll: true });
    });
    return el("div", "controls",
      el("h4", {}, "Timeline", el("span", "aside", extent.filter(Boolean).join(", "))),
      el("label", {}, this.routine, "Handshakes and polls", this.hidden), this.search, this.offence && jump);
  }

  showOffence() {
    this.select(this.offence ? this.rows.indexOf(this.offence) : 0, true);
  }

  filter() {
    const current = this.rows[this.selected];
    const matches = matchesAll(this.search.value);
    const found = this.layout.rows.filter((row) => matches(row.event.text ?? row.event.kind));
    const shown = found.filter((row) => this.routine.checked || !row.routine);
    this.hidden.textContent = found.length > shown.length ? `(${found.length - shown.length} hidden)` : "";
    this.rows = withGaps(shown, this.layout);
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.select(this.rows.indexOf(current), true);
  }

  /**
   * @param {number} index it is brought into range
   * @param {boolean} [withContext] whether to scroll so that what led up to the row shows too
   */
  select(index, withContext = false) {
    this.selected = Math.max(0, Math.min(index, this.rows.length - 1));
    const top = this.selected * ROW_HEIGHT;
    const lowest = top - (ROWS_IN_VIEW - 1) * ROW_HEIGHT;
    this.view.scrollTop = withContext ? lowest + 3 * ROW_HEIGHT : Math.max(lowest, Math.min(this.view.scrollTop, top));
    const row = this.rows[this.selected];
    this.detail.replaceChildren(...(row ? describeRow(row, this.timeline, this.layout) : ["No event matches."]));
    this.view.setAttribute("aria-activedescendant", `${this.id}-${this.selected}`);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const move = { ArrowUp: -1, ArrowDown: 1, PageUp: -ROWS_IN_VIEW, PageDown: ROWS_IN_VIEW, Home: -Infinity, End: Infinity }[event.key];
    if (move) {
      event.preventDefault();
      this.select(this.selected + move);
    }
  }

  draw() {
    const inView = Math.floor(this.view.scrollTop / ROW_HEIGHT);
    const first = Math.max(0, inView - SPARE_ROWS);
    this.sheet.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.sheet.replaceChildren(...this.rows.slice(first, inView + ROWS_IN_VIEW + SPARE_ROWS).map((row, offset) => {
      const index = first + offset;
      const element = drawRow(row, this.rows[index - 1], this.layout);
      Object.assign(element, {
        id: `${this.id}-${index}`, ariaSelected: index === this.selected, ariaPosInSet: index + 1, ariaSetSize: this.rows.length,
      });
      element.addEventListener("click", () => this.select(index));
      return element;
    }));
    const shown = this.rows.slice(inView, inView + ROWS_IN_VIEW);
    if (shown.length > 0) this.axis.showWindow(shown[0].event.ns, shown[shown.length - 1].event.ns);
  }
}
