/* exported STATUSES, el, badge, command, searchBox, matchesAll, count, duration */

/**
 * The shapes of the embedded data, which internal/run/result and html.go define.
 *
 * @typedef {{queue: string, ready: number, unacked?: number}} Depth
 * @typedef {{ns: number, kind: string, lane?: number, step?: number, text?: string, depth?: Depth,
 *   offending?: boolean}} TimelineEvent
 * @typedef {{lanes: string[] | null, events: TimelineEvent[] | null, omitted_before?: number,
 *   omitted_after?: number}} Timeline
 * @typedef {{check: string, message: string, file?: string, case: number, count: number, known?: boolean,
 *   known_reason?: string, sent?: string, want?: string, got?: string, steps?: string[], shrunk_from?: number,
 *   replay?: string, rerun?: string, scenario?: string, timeline?: Timeline, cause?: string,
 *   defect?: {id: string, release: string, summary: string}, did_not_repeat?: boolean}} Failure
 * @typedef {{id: string, status: string, reason?: string, level?: string, rule?: string, source?: string,
 *   family?: boolean, lacks?: string, cases: number, inconclusive?: number, frames: number, wall_seconds: number,
 *   virtual_seconds: number, marks?: Record<string, number>, figures?: {name: string, value: string}[],
 *   explanations?: string[], failures: Failure[] | null, warnings?: Failure[], timeline?: Timeline}} Result
 * @typedef {{name: string, ids: string[]}} Area
 * @typedef {{id: string, check?: string, warning?: boolean, headline: string}} Mention
 * @typedef {{id: string, severity: string, summary: string, members: Mention[]}} Cause
 * @typedef {{label: string, verdict: string, totals: string, effort: string, remarks?: string[], problems?: string[],
 *   gaps?: {situation: string, conditions?: string[]}[], unreached?: number,
 *   conform?: string, command?: string, seed: string, digest: string, started?: string,
 *   shard?: {index: number, count: number}, options?: {level?: string, without?: string[]},
 *   target: {profile: string, address?: string, client?: boolean}, areas: Area[], results: Result[], causes: Cause[],
 *   warnings?: Mention[], fixed?: Mention[], features?: Feature[], topology?: Topology}} EmbeddedRun
 * @typedef {{name: string, support: string, passed: number, failed: number, skipped: number, evidence?: string}} Feature
 * @typedef {EmbeddedRun & {byID: Map<string, Result>, number?: string}} Run it has a number only in a comparison
 * @typedef {{verdict?: string, summary: string, remarks?: string[], areas: Area[], newly_failing?: Cause[],
 *   newly_passing?: Cause[], unjudged?: Mention[]}} Comparison
 * @typedef {Node | string | false | 0 | null | undefined} Child
 */

const STATUSES = ["failed", "inconclusive", "fixed", "known", "passed", "skipped"];

/**
 * Makes an element. Strings become text nodes, which is what keeps a peer's words inert.
 *
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes a string is the class
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * Shows a status as a sign and a word, so that colour is never the only cue.
 *
 * @param {string} status
 * @returns {HTMLElement}
 */
function badge(status) {
  return el("span", `badge ${status}`, status);
}

/**
 * Shows a command with a button that copies it.
 *
 * @param {string} line
 * @returns {HTMLElement}
 */
function command(line) {
  const code = el("code", {}, line);
  const copy = el("button", { type: "button", "aria-label": `Copy ${line}` }, "Copy");
  copy.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(line);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  });
  copy.addEventListener("blur", () => (copy.textContent = "Copy"));
  return el("div", "command", code, copy);
}

/**
 * @param {string} label
 * @param {() => void} changed
 * @returns {HTMLInputElement}
 */
function searchBox(label, changed) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" });
  input.addEventListener("input", changed);
  return input;
}

/**
 * @param {string} query
 * @returns {(text: string) => boolean} whether each word of the query begins a word of a text, in any letter case
 */
function matchesAll(query) {
  const words = query.split(/\s+/).filter(Boolean).map((word) => {
    const boundary = /^[\p{L}\p{N}]/u.test(word) ? "(?<![\\p{L}\\p{N}])" : "";
    return new RegExp(boundary + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  });
  return (text) => words.every((word) => word.test(text));
}

/**
 * @param {number} n
 * @param {string} noun
 * @returns {string}
 */
function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * @param {number} ns
 * @returns {string} the time to three digits, in the unit that suits it
 */
function duration(ns) {
  /** @type {[number, string][]} */
  const units = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, name] = units.find(([unit]) => ns >= unit) ?? [1e6, "ms"];
  return `${Number((ns / size).toPrecision(3))} ${name}`;
}
