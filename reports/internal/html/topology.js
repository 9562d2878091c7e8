/* global el, count, disclosure, failureOf, layOutGraph, linkTo */
/* exported topologyView */

/**
 * @typedef {{name: string, vhost: string, exchange?: boolean, missing?: boolean, detail?: string}} TopologyNode
 * @typedef {{from: number, to: number, kind: string, label?: string}} TopologyEdge
 * @typedef {{id: string, check: string, warning?: boolean, nodes: number[]}} TopologyMark
 * @typedef {{nodes: TopologyNode[], edges: TopologyEdge[], marks?: TopologyMark[], omitted_nodes?: number,
 *   omitted_edges?: number}} Topology
 * @typedef {{nodes: number[], tone: string, sign: string, headline: string, at: string}} Pin a finding, as it is drawn
 */

/** The widths of a letter in a name and in smaller text, and how many letters each has room for. */
const [NAME_LETTER, SMALL_LETTER, NAME_ROOM, DETAIL_ROOM, LABEL_ROOM] = [7.6, 6.1, 32, 40, 24];
const [BOX_HEIGHT, MARGIN, PIN_RADIUS] = [42, 14, 9];

/**
 * @param {Run} run
 * @returns {Child}
 */
function topologyView(run) {
  const { topology } = run;
  if (!topology?.nodes?.length) return null;
  const queues = topology.nodes.filter((node) => !node.exchange).length;
  const extent = `${count(topology.nodes.length - queues, "exchange")} and ${count(queues, "queue")}`;
  const left = [topology.omitted_nodes && `${topology.omitted_nodes.toLocaleString("en")} more`, topology.omitted_edges && count(topology.omitted_edges, "arrow")].filter(Boolean);
  const summary = el("summary", {}, el("h2", {}, "Topology"), el("span", "aside", extent, left.length > 0 && `; no room for ${left.join(" and ")}`));
  const card = disclosure("card topology", "topology", summary);
  const pins = pinsOf(run, topology);
  const picture = drawTopology(run, topology, pins);
  const rows = pins.map((pin) => highlighting(picture, pin, linkTo(run, pin.at, el("span", `pin ${pin.tone}`, pin.sign), pin.headline)));
  card.append(el("div", { class: "picture", tabindex: "0", role: "group", "aria-label": "Topology" }, picture), topologyKey(), el("div", "pins", rows));
  card.open = true;
  return card;
}

/**
 * @param {Run} run
 * @param {Topology} topology
 * @returns {Pin[]} the failures, each with the number of its cause, and then the warnings
 */
function pinsOf(run, topology) {
  const pins = (topology.marks ?? []).flatMap((mark) => {
    const failure = failureOf(run, { ...mark, headline: "" });
    const rank = mark.warning ? Infinity : 1 + run.causes.findIndex((cause) => cause.id === failure?.cause);
    const at = mark.warning ? `${mark.id}:warning/${mark.check}` : `cause/${failure?.cause}`;
    const [tone, sign] = mark.warning ? ["warning", "!"] : ["failed", String(rank)];
    return failure && rank ? [{ rank, at, tone, sign, nodes: mark.nodes ?? [], headline: failure.message.split("\n")[0] }] : [];
  });
  return pins.sort((a, b) => a.rank - b.rank || 0);
}

/**
 * As with el, strings become text nodes.
 *
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Child | Child[])} children
 * @returns {SVGElement}
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @param {string | undefined} text
 * @param {number} room
 * @returns {string} without its middle if it is too long, since names tend to differ at their ends
 */
function abridged(text, room) {
  const letters = [...(text ?? "")];
  return (letters.length > room ? [...letters.slice(0, room / 2 - 1), "…", ...letters.slice(-room / 2)] : letters).join("");
}

/**
 * @param {Run} run
 * @param {Topology} topology
 * @param {Pin[]} pins
 * @returns {SVGElement}
 */
function drawTopology(run, { nodes, edges: all }, pins) {
  const edges = (all ?? []).filter(({ from, to }) => nodes[from] && nodes[to]);
  const oneVhost = nodes.every((node) => node.vhost === nodes[0].vhost);
  const details = nodes.map((node) => [!oneVhost && node.vhost, node.detail].filter(Boolean).join(": "));
  const width = (/** @type {number} */ i) => Math.max(abridged(nodes[i].name, NAME_ROOM).length * NAME_LETTER, Math.min(details[i].length, DETAIL_ROOM) * SMALL_LETTER);
  const plan = layOutGraph(
    nodes.map((_, i) => ({ width: width(i) + 28, height: BOX_HEIGHT })),
    edges.map((edge) => ({ ...edge, width: abridged(edge.label, LABEL_ROOM).length * SMALL_LETTER })));
  const pinsAt = nodes.map((_, i) => pins.filter((pin) => pin.nodes.includes(i)));
  const picture = svg("svg", { viewBox: `${-MARGIN} ${-MARGIN} ${plan.width + 2 * MARGIN} ${plan.height + 2 * MARGIN}` },
    edges.map((edge, i) => drawEdge(edge, plan.routes[i], pinsAt[edge.from].find((pin) => pin.nodes.includes(edge.to))?.tone)),
    nodes.map((node, i) => drawNode(node, details[i], i, plan.boxes[i], pinsAt[i][0]?.tone)));
  pinsAt.forEach((here, i) => {
    const box = plan.boxes[i];
    here.slice(0, Math.floor(box.width / (2 * PIN_RADIUS + 2))).reverse().forEach((pin, n) => {
      const [x, y] = [box.x + box.width / 2 - 12 - n * (2 * PIN_RADIUS + 2), box.y - box.height / 2 + 1];
      picture.append(highlighting(picture, pin, svg("a", { class: `pin ${pin.tone}`, href: linkTo(run, pin.at).hash, tabindex: -1 },
        svg("title", {}, pin.headline), svg("circle", { cx: x, cy: y, r: PIN_RADIUS }), svg("text", { x, y, class: pin.sign.length > 2 ? "long" : "" }, pin.sign))));
    });
  });
  // It shrinks a little to fit the page, and scrolls beyond that.
  Object.assign(picture.style, { maxWidth: `${plan.width + 2 * MARGIN}px`, minWidth: `${0.75 * plan.width}px` });
  return picture;
}

/**
 * @param {TopologyNode} node
 * @param {string} detail
 * @param {number} index
 * @param {Slot} box
 * @param {string} [tone]
 * @returns {SVGElement}
 */
function drawNode(node, detail, index, { x, y, width, height }, tone = "") {
  const kind = node.exchange ? "exchange" : "queue";
  return svg("g", { "class": `node ${kind} ${tone} ${node.missing ? "absent" : ""}`, "data-nodes": index },
    svg("title", {}, `${kind} ${node.name}\n${detail}`),
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: node.exchange ? height / 2 : 4 }),
    svg("text", { class: "name", x, y: y - 6 }, abridged(node.name, NAME_ROOM)),
    svg("text", { x, y: y + 10 }, detail.length > DETAIL_ROOM ? `${detail.slice(0, DETAIL_ROOM - 1)}…` : detail));
}

/**
 * @param {TopologyEdge} edge
 * @param {Route} route
 * @param {string} [tone]
 * @returns {SVGElement}
 */
function drawEdge(edge, { slots, backwards }, tone = "") {
  const [first, label] = slots;
  const last = edge.from === edge.to ? undefined : slots.at(-1);
  // What runs backwards meets a box lower down, so that its arrow stands apart from those that leave there.
  const drop = backwards ? 10 : 0;
  const [startX, startY] = [first.x + first.width / 2, first.y + drop];
  let [path, x, y] = [`M${startX} ${startY}`, startX, startY];
  const curveTo = (/** @type {number} */ toX, /** @type {number} */ toY) => {
    path += `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  };
  for (const slot of slots.slice(slots.length === 3 && label.width === 0 ? 2 : 1)) {
    curveTo(slot.x - slot.width / 2, slot.y + (slot === last ? drop : 0));
    if (slot !== last) path += `H${(x += slot.width)}`;
  }
  if (!last) path += `C${x + 12} ${y} ${x + 12} ${y - 22} ${startX} ${first.y - 10}`;
  const head = backwards ? `M${startX} ${startY}l8 -4v8z` : `M${x} ${y}l-8 -4v8z`;
  return svg("g", { "class": `edge ${edge.kind === "binding" ? "" : edge.kind === "alternate" ? "alternate" : "letters"} ${tone}`, "data-nodes": `${edge.from} ${edge.to}` },
    svg("title", {}, `${edge.kind} ${edge.label ?? ""}`),
    svg("path", { class: "line", d: path }), svg("path", { d: head }),
    svg("text", { x: label.x, y: label.y - 8 }, abridged(edge.label, LABEL_ROOM)));
}

/**
 * Fades all that a finding is not about, while the pointer or the focus is on an element.
 *
 * @template {Element} Handle
 * @param {SVGElement} picture
 * @param {Pin} pin
 * @param {Handle} handle
 * @returns {Handle}
 */
function highlighting(picture, pin, handle) {
  for (const [type, on] of Object.entries({ pointerenter: true, focus: true, pointerleave: false, blur: false })) {
    handle.addEventListener(type, () => {
      for (const part of picture.querySelectorAll("[data-nodes]")) {
        const concerned = (part.getAttribute("data-nodes") ?? "").split(" ").every((node) => pin.nodes.includes(Number(node)));
        part.classList.toggle("faded", on && !concerned);
      }
    });
  }
  return handle;
}

/** @returns {HTMLElement} */
function topologyKey() {
  const signs = { exchange: "exchange", queue: "queue", absent: "missing", binding: "binding", letters: "dead letters", alternate: "alternate exchange" };
  return el("p", "key aside", Object.entries(signs).map(([kind, name]) => el("span", {}, el("i", kind), name)));
}
