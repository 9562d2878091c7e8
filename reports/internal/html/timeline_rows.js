/* global duration */
/* exported layOut, shortNames, withGaps */

/**
 * A timeline is laid out as rows of equal height. A lane is a client, and a gauge is a queue whose depth is drawn.
 *
 * @typedef {object} Row
 * @property {TimelineEvent} event
 * @property {number} lane its index, or -1 for none
 * @property {(Depth | undefined)[]} depths that of each gauge after the event
 * @property {boolean} routine a handshake, a heartbeat, or how conform waits for a step to take effect
 *
 * @typedef {{queue: string, most: number}} Gauge
 * @typedef {{rows: Row[], lanes: string[], gauges: Gauge[], start: number, end: number}} Layout
 */

const MOST_LANES = 6;
const MOST_GAUGES = 5;
const HANDSHAKE = /^(protocol header$|ch\d+ (connection\.(start|tune|open)|channel\.open|heartbeat))/;
/** In a scenario, conform makes this round trip on a client's channel, and polls queues from a lane of its own. */
const FENCE = /^ch\d+ exchange\.declare exchange=("amq\.direct" type="direct" passive|"\S*-fence" type="direct")$/;
const OWN_LANE = "conform";

/**
 * Leaves out the prefix that keeps one case's names apart from another's.
 *
 * @param {string} text
 * @returns {string}
 */
function shortNames(text) {
  return text.replace(/\bcf(?:[a-z2-7]{9}|-simulate)-(?=[^\s"])/g, "");
}

/**
 * @param {Timeline} timeline
 * @returns {Layout}
 */
function layOut(timeline) {
  const events = timeline.events ?? [];
  const { lanes, laneOf } = chooseLanes(timeline.lanes ?? [], events);
  const gauges = chooseGauges(events);
  const isRoutine = routineTest(timeline.lanes ?? []);
  const start = events.reduce((least, event) => Math.min(least, event.ns), Infinity);
  const end = events.reduce((most, event) => Math.max(most, event.ns), 0);
  /** @type {Row[]} */
  const rows = [];
  /** @type {(Depth | undefined)[]} */
  let depths = gauges.map(() => undefined);
  for (const event of events) {
    const last = rows.at(-1);
    const gauge = gauges.findIndex((g) => g.queue === event.depth?.queue);
    if (gauge >= 0) depths = depths.with(gauge, event.depth);
    if (event.kind === "depth" && !event.offending) {
      // A change of depth belongs on the row of what caused it.
      if (last) last.depths = depths;
      continue;
    }
    if (event.kind === "quiet" && !event.offending) continue;
    rows.push({ event, lane: laneOf(event.lane), depths, routine: isRoutine(event) && !event.offending });
  }
  return { rows, lanes, gauges, start, end };
}

/**
 * Puts a row that says how much later it is between two that are far apart.
 *
 * @param {Row[]} rows
 * @param {Layout} layout
 * @returns {Row[]}
 */
function withGaps(rows, { start, end }) {
  return rows.flatMap((row, i) => {
    const above = rows[i - 1];
    const gap = above ? row.event.ns - above.event.ns : 0;
    if (gap < Math.max(50e6, (end - start) / 20)) return row;
    return [{ event: { ns: above.event.ns, kind: "gap", text: `${duration(gap)} later` }, lane: -1, depths: above.depths, routine: false }, row];
  });
}

/**
 * @param {string[]} sockets
 * @returns {(event: TimelineEvent) => boolean} a test that must be given the events in order
 */
function routineTest(sockets) {
  /** @type {Set<string>} the channels that await the answer to a fence */
  const fenced = new Set();
  return ({ kind, lane = 0, step, text = "" }) => {
    const [channel, method] = text.split(" ", 2);
    if (step && FENCE.test(text)) return Boolean(fenced.add(`${lane} ${channel}`));
    if (method === "exchange.declare-ok") return fenced.delete(`${lane} ${channel}`) || sockets[lane - 1] === OWN_LANE;
    const polls = kind === "dialed" || method === "queue.declare-ok" || text.endsWith(" passive");
    return HANDSHAKE.test(text) || (sockets[lane - 1] === OWN_LANE && polls);
  };
}

/**
 * Gives each client one lane, however often it reconnects. If there are too many, the last lane takes the rest.
 *
 * @param {string[]} sockets
 * @param {TimelineEvent[]} events
 * @returns {{lanes: string[], laneOf: (socket: number | undefined) => number}}
 */
function chooseLanes(sockets, events) {
  const nameOf = (/** @type {number} */ socket) => sockets[socket - 1] || "client";
  const names = [...new Set(events.flatMap((event) => (event.lane ? nameOf(event.lane) : [])))];
  const lanes = names.length > MOST_LANES ? [...names.slice(0, MOST_LANES - 1), `${names.length - MOST_LANES + 1} others`] : names;
  const index = new Map(names.map((name, i) => [name, Math.min(i, MOST_LANES - 1)]));
  return { lanes: lanes.length > 0 ? lanes : ["client"], laneOf: (socket) => (socket ? (index.get(nameOf(socket)) ?? -1) : -1) };
}

/**
 * Picks the queues whose depth is told most often, among those that ever hold a message.
 *
 * @param {TimelineEvent[]} events
 * @returns {Gauge[]}
 */
function chooseGauges(events) {
  /** @type {Map<string, Gauge & {told: number}>} */
  const queues = new Map();
  for (const { depth } of events) {
    if (!depth) continue;
    const gauge = queues.get(depth.queue) ?? { queue: depth.queue, most: 0, told: 0 };
    queues.set(depth.queue, { ...gauge, most: Math.max(gauge.most, depth.ready + (depth.unacked ?? 0)), told: gauge.told + 1 });
  }
  const used = [...queues.values()].filter((gauge) => gauge.most > 0);
  const chosen = used.toSorted((a, b) => b.told - a.told).slice(0, MOST_GAUGES);
  return used.filter((gauge) => chosen.includes(gauge));
}
