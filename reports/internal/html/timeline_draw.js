/* global el, shortNames */
/* exported toneOf, withVariables, drawHeading, drawRow, describeRow */

/** @type {Map<string, string>} how each kind of event is drawn; any other is a fault */
const TONES = new Map(Object.entries({
  "sent": "out", "sent-raw": "out", "received": "in", "garbage": "in",
  "dialed": "socket", "closed": "socket", "lost": "socket", "application": "application",
  "inside": "inside", "depth": "inside", "step": "step", "missing": "missing", "gap": "gap",
}));

/** @type {Map<string, (text: string) => string>} */
const WORDINGS = new Map(Object.entries({
  dialed: () => "connects",
  missing: (/** @type {string} */ text) => `never came: ${text}`,
  closed: (/** @type {string} */ text) => `closes ${text}`,
}));

/**
 * @param {TimelineEvent} event
 * @returns {string}
 */
function toneOf(event) {
  return TONES.get(event.kind) ?? "fault";
}

/**
 * @param {TimelineEvent} event
 * @returns {string}
 */
function wording(event) {
  return WORDINGS.get(event.kind)?.(event.text ?? "") ?? (event.text || event.kind.replaceAll("-", " "));
}

/**
 * @param {number} ns
 * @param {Layout} layout
 * @returns {string}
 */
function clockTime(ns, { end }) {
  return end < 100e9 ? `${(ns / 1e6).toFixed(end < 1e9 ? 2 : 1)} ms` : `${(ns / 1e9).toFixed(3)} s`;
}

/**
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Record<string, number>} values
 * @returns {Styled}
 */
function withVariables(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/**
 * @param {Layout} layout
 * @returns {HTMLElement}
 */
function drawHeading({ lanes, gauges }) {
  const names = lanes.map((name, lane) => withVariables(el("span", { class: `actor lane-${lane}`, title: name }, name), { lane }));
  return el("div", { "class": "heading", "aria-hidden": "true" },
    el("span", "time", "time"),
    el("span", "wire", names, el("span", "actor broker", "broker")),
    gauges.map(({ queue }, i) => el("span", { class: `gauge gauge-${i}`, title: `messages in ${queue}` }, shortNames(queue))));
}

/**
 * @param {Row} row
 * @param {Row | undefined} above
 * @param {Layout} layout
 * @returns {HTMLElement}
 */
function drawRow(row, above, layout) {
  const { event } = row;
  const tone = toneOf(event);
  const lifelines = layout.lanes.map((_, lane) => withVariables(el("i", `lifeline lane-${lane}`), { lane }));
  const closing = /^ch\d+ (channel|connection)\.close [3-5]\d\d/.test(event.text ?? "") || event.kind === "garbage" || event.kind === "lost";
  const mark = withVariables(el("span", `mark lane-${row.lane}${closing ? " error" : ""}`, label(event, tone)), { lane: Math.max(row.lane, 0) });
  const repeatsTime = above && clockTime(above.event.ns, layout) === clockTime(event.ns, layout);
  return el("div", { class: `row ${tone}${event.offending ? " offending" : ""}`, role: "option" },
    el("span", repeatsTime ? "time repeated" : "time", tone !== "gap" && clockTime(event.ns, layout)),
    el("span", "wire", lifelines, mark),
    layout.gauges.map((gauge, i) => drawGauge(i, gauge, row.depths[i], above?.depths[i])));
}

/**
 * @param {TimelineEvent} event
 * @param {string} tone
 * @returns {HTMLElement}
 */
function label(event, tone) {
  const text = shortNames(wording(event));
  const flag = event.offending && tone !== "missing" && el("strong", {}, "offending");
  const frame = tone === "in" || tone === "out" ? /^(ch\d+) (\S+)(.*)$/.exec(text) : null;
  if (frame) return el("span", "label", flag, el("small", {}, frame[1]), " ", el("b", {}, frame[2]), frame[3]);
  return el("span", "label", flag, tone === "step" && event.step && el("b", {}, `step ${event.step} `), text !== "step" && text);
}

/**
 * @param {number} index
 * @param {Gauge} gauge
 * @param {Depth | undefined} depth
 * @param {Depth | undefined} above
 * @returns {HTMLElement}
 */
function drawGauge(index, gauge, depth, above) {
  const [ready, unacked] = [depth?.ready ?? 0, depth?.unacked ?? 0];
  const changed = ready !== (above?.ready ?? 0) || unacked !== (above?.unacked ?? 0);
  const cell = el("span", `gauge gauge-${index}`, changed && (unacked ? `${ready}+${unacked}` : String(ready)));
  return withVariables(cell, { ready: ready / gauge.most, held: (ready + unacked) / gauge.most });
}

/**
 * Tells a row in full, where the diagram may have cut it short.
 *
 * @param {Row} row
 * @param {Timeline} timeline
 * @param {Layout} layout
 * @returns {HTMLElement[]}
 */
function describeRow({ event, depths }, timeline, layout) {
  const client = event.lane && (timeline.lanes?.[event.lane - 1] || "client");
  const who = { out: `${client} → broker`, in: `broker → ${client}`, inside: "inside the broker", fault: "fault" }[toneOf(event)] ?? client;
  const held = depths.map((d) => d && `${shortNames(d.queue)}: ${d.ready} ready${d.unacked ? `, ${d.unacked} unacked` : ""}`);
  const context = [clockTime(event.ns, layout), who, event.step && `step ${event.step}`, ...held];
  return [el("code", {}, wording(event)), el("span", "aside", context.filter(Boolean).join(" · "))];
}
