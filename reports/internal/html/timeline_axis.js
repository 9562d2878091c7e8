/* global el, duration, toneOf */
/* exported timeAxis */

const AXIS_WIDTH = 1000;
const AXIS_HEIGHT = 40;

/**
 * @param {string} className
 * @param {string} outline
 * @returns {SVGElement}
 */
function svgPath(className, outline) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("class", className);
  path.setAttribute("d", outline);
  return path;
}

/**
 * Draws the whole timeline to scale: when frames passed, the faults, the offence and each queue's depth.
 * The rows themselves are evenly spaced, so that a burst can be read.
 *
 * @param {Layout} layout
 * @param {(ns: number) => void} jump
 * @returns {{element: Child, showWindow: (from: number, to: number) => void}}
 */
function timeAxis({ rows, gauges, start, end }, jump) {
  if (!(end > start)) return { element: null, showWindow() {} };
  const x = (/** @type {number} */ ns) => Math.round(((ns - start) / (end - start)) * AXIS_WIDTH);
  /** @type {(name: string, top: number, wanted: (event: TimelineEvent) => unknown) => SVGElement} */
  const ticks = (name, top, wanted) => {
    const places = new Set(rows.filter((row) => wanted(row.event)).map((row) => x(row.event.ns)));
    return svgPath(name, [...places].map((at) => `M${at} ${top}V${AXIS_HEIGHT}`).join(""));
  };
  const visible = svgPath("window", "");
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", `0 0 ${AXIS_WIDTH} ${AXIS_HEIGHT}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.append(
    visible,
    ticks("frames", AXIS_HEIGHT - 7, (event) => event.lane),
    ...gauges.map((_, i) => svgPath(`depth gauge-${i}`, depthOutline(rows, i, Math.max(...gauges.map((g) => g.most)), x))),
    ticks("faults", 0, (event) => toneOf(event) === "fault"),
    ticks("offence", 0, (event) => event.offending),
  );
  svg.addEventListener("click", (click) => {
    const box = svg.getBoundingClientRect();
    jump(start + ((click.clientX - box.left) / box.width) * (end - start));
  });
  const labels = [0, 1, 2, 3, 4].map((i) => el("span", {}, duration(start + ((end - start) * i) / 4)));
  return {
    element: el("div", { "class": "axis", "aria-hidden": "true" }, svg, el("div", "labels", labels)),
    showWindow: (from, to) => visible.setAttribute("d", `M${x(from) - 2} 0H${x(to) + 2}V${AXIS_HEIGHT}H${x(from) - 2}Z`),
  };
}

/**
 * Draws a depth as steps, with one stroke from least to most where many changes share a place on the axis.
 *
 * @param {Row[]} rows
 * @param {number} gauge
 * @param {number} most the depth at the top
 * @param {(ns: number) => number} x
 * @returns {string}
 */
function depthOutline(rows, gauge, most, x) {
  const floor = AXIS_HEIGHT - 10;
  /** @type {Map<number, {high: number, last: number}>} */
  const places = new Map();
  for (const row of rows) {
    const depth = row.depths[gauge];
    const y = Math.round(floor - (((depth?.ready ?? 0) + (depth?.unacked ?? 0)) / most) * (floor - 3));
    const at = x(row.event.ns);
    places.set(at, { high: Math.min(y, places.get(at)?.high ?? y), last: y });
  }
  return `M0 ${floor}${[...places].map(([at, y]) => `H${at}V${y.high}V${y.last}`).join("")}`;
}
