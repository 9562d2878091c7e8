/* exported layOutGraph */

/**
 * Lays a graph out from left to right, in columns. Each edge gets a slot of its own in every column that it crosses,
 * so it passes through no box, and its label stands in the first of those. An edge that closes a cycle runs backwards.
 *
 * @typedef {{width: number, height: number}} Size
 * @typedef {Size & {column: number, x: number, y: number, before: Slot[], after: Slot[]}} Slot x and y are its centre
 * @typedef {{from: number, to: number, width: number}} Link its width is that of its label
 * @typedef {{slots: Slot[], backwards: boolean}} Route its slots go from left to right, and include its ends
 * @typedef {Size & {boxes: Slot[], routes: Route[]}} Plan
 */

const COLUMN_GAP = 26;
const SLOT_GAP = 10;
const PART_GAP = 26;

/**
 * @param {Size[]} sizes of the nodes
 * @param {Link[]} links
 * @returns {Plan}
 */
function layOutGraph(sizes, links) {
  const { order, backwards } = orderNodes(sizes.length, links);
  const ends = links.map((link) => (backwards.has(link) ? [link.to, link.from] : [link.from, link.to]));
  const boxes = sizes.map((size) => newSlot(size, 0));
  for (const node of order) {
    for (const [from, to] of ends) {
      if (from === node && to !== node) boxes[to].column = Math.max(boxes[to].column, boxes[from].column + 2);
    }
  }
  // What nothing leads to stands next to what it leads to.
  boxes.forEach((box, node) => {
    const columns = ends.filter(([from, to]) => from === node && to !== node).map(([, to]) => boxes[to].column);
    if (box.column === 0 && columns.length > 0) box.column = Math.min(...columns) - 2;
  });
  const routes = links.map((link, i) => ({ slots: route(boxes[ends[i][0]], boxes[ends[i][1]], link.width), backwards: backwards.has(link) }));
  const plan = { boxes, routes, width: 0, height: 0 };
  const placed = new Set();
  const parts = boxes.flatMap((box) => (placed.has(box) ? [] : [connectedTo(box, placed)]));
  for (const part of parts.filter((slots) => slots.length > 1)) placePart(part, plan);
  placeLoners(parts.filter((slots) => slots.length === 1).flat(), plan);
  return plan;
}

/**
 * @param {Size} size
 * @param {number} column
 * @returns {Slot}
 */
function newSlot(size, column) {
  return { ...size, column, x: 0, y: 0, before: [], after: [] };
}

/**
 * @param {number} count
 * @param {Link[]} links
 * @returns {{order: number[], backwards: Set<Link>}} an order that all links but the backwards ones follow
 */
function orderNodes(count, links) {
  /** @type {number[]} */
  const order = [];
  const [backwards, open, seen] = [new Set(), new Set(), new Set()];
  const visit = (/** @type {number} */ node) => {
    if (seen.has(node)) return;
    seen.add(node);
    open.add(node);
    for (const link of links.filter(({ from }) => from === node)) {
      if (open.has(link.to)) backwards.add(link);
      visit(link.to);
    }
    open.delete(node);
    order.unshift(node);
  };
  // A cycle is best cut where most leaves it, which tends to be the exchange that clients publish to.
  const nodes = Array.from({ length: count }, (_, node) => ({ node, ways: links.filter(({ from }) => from === node).length }));
  for (const { node } of nodes.sort((a, b) => b.ways - a.ways)) visit(node);
  return { order, backwards };
}

/**
 * @param {Slot} from
 * @param {Slot} to
 * @param {number} labelWidth
 * @returns {Slot[]}
 */
function route(from, to, labelWidth) {
  const slots = [from, newSlot({ width: labelWidth, height: 14 }, from.column + 1)];
  for (let column = from.column + 2; column < to.column; column++) slots.push(newSlot({ width: 0, height: 0 }, column));
  if (to !== from) slots.push(to);
  slots.slice(1).forEach((slot, i) => {
    slots[i].after.push(slot);
    slot.before.push(slots[i]);
  });
  return slots;
}

/**
 * @param {Slot} start
 * @param {Set<Slot>} placed gains the result
 * @returns {Slot[]}
 */
function connectedTo(start, placed) {
  const part = new Set([start]);
  for (const slot of part) {
    placed.add(slot);
    for (const other of [...slot.after, ...slot.before]) part.add(other);
  }
  return [...part];
}

/**
 * Puts a connected part below what the plan has. Each sweep moves a column's slots towards their neighbours.
 *
 * @param {Slot[]} part
 * @param {Plan} plan
 */
function placePart(part, plan) {
  const last = part.reduce((most, slot) => Math.max(most, slot.column), 0);
  const columns = Array.from({ length: last + 1 }, () => /** @type {Slot[]} */ ([]));
  for (const slot of part) columns[slot.column].push(slot);
  let x = 0;
  for (const column of columns.filter((slots) => slots.length > 0)) {
    const width = Math.max(...column.map((slot) => slot.width));
    for (const slot of column) Object.assign(slot, { x: x + width / 2, width });
    stack(column, () => []);
    x += width + COLUMN_GAP;
  }
  for (let sweep = 0; sweep < 4; sweep++) {
    for (const column of columns) stack(column, (slot) => slot.before);
    for (const column of columns.toReversed()) stack(column, (slot) => slot.after);
  }
  for (let sweep = 0; sweep < 8; sweep++) {
    for (const column of columns) stack(column, (slot) => [...slot.before, ...slot.after]);
  }
  const top = part.reduce((least, slot) => Math.min(least, slot.y - slot.height / 2), Infinity);
  const shift = (plan.height && plan.height + PART_GAP) - top;
  for (const slot of part) {
    slot.y += shift;
    plan.height = Math.max(plan.height, slot.y + slot.height / 2);
  }
  plan.width = Math.max(plan.width, x - COLUMN_GAP);
}

/**
 * Sorts a column by where each slot's neighbours are, and puts the slots as near to there as they fit.
 *
 * @param {Slot[]} column
 * @param {(slot: Slot) => Slot[]} neighbours
 */
function stack(column, neighbours) {
  for (const slot of column) {
    const others = neighbours(slot);
    if (others.length > 0) slot.y = others.reduce((sum, other) => sum + other.y, 0) / others.length;
  }
  column.sort((a, b) => a.y - b.y);
  /** @type {{slots: Slot[], top: number, height: number}[]} slots that touch, and so move as one */
  const blocks = [];
  for (const slot of column) {
    let block = { slots: [slot], top: slot.y - slot.height / 2, height: slot.height + SLOT_GAP };
    for (let above = blocks.at(-1); above && above.top + above.height > block.top; above = blocks.at(-1)) {
      const [n, m] = [above.slots.length, block.slots.length];
      block = { slots: [...above.slots, ...block.slots], top: (n * above.top + m * (block.top - above.height)) / (n + m), height: above.height + block.height };
      blocks.pop();
    }
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const slot of slots) {
      slot.y = top + slot.height / 2;
      top += slot.height + SLOT_GAP;
    }
  }
}

/**
 * Puts the nodes that have no edge into rows at the end.
 *
 * @param {Slot[]} loners
 * @param {Plan} plan
 */
function placeLoners(loners, plan) {
  const rowWidth = Math.max(plan.width, 1000);
  let [x, top] = [0, plan.height && plan.height + PART_GAP];
  for (const slot of loners) {
    if (x + slot.width > rowWidth) [x, top] = [0, plan.height + SLOT_GAP];
    Object.assign(slot, { x: x + slot.width / 2, y: top + slot.height / 2 });
    x += slot.width + SLOT_GAP;
    plan.width = Math.max(plan.width, x);
    plan.height = Math.max(plan.height, top + slot.height);
  }
}
