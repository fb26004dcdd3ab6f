// A directed graph, in columns from left to right.
import { shape } from './dom.mjs';

/** @typedef {{id: string, label: string, note: string, style: string}} Box */
/** @typedef {{from: string, to: string, weak?: boolean}} Arrow */

const [WIDTH, HEIGHT, ACROSS, DOWN] = [124, 40, 164, 52];

/** Each box goes one column past all that lead to it, and near their rows. A cycle is cut anywhere.
 * @param {Box[]} boxes @param {Arrow[]} arrows */
function arrange(boxes, arrows) {
  /** @type {Map<string, {column: number, row: number}>} */
  const places = new Map();
  const taken = new Set();
  /** @param {string} id */
  function place(id) {
    const known = places.get(id);
    if (known) return known;
    const spot = { column: -1, row: 0 };
    places.set(id, spot);
    const sources = arrows.filter(({ to }) => to === id).map(({ from }) => place(from));
    spot.column = Math.max(-1, ...sources.map(({ column }) => column)) + 1;
    spot.row = sources.find(({ column }) => column === spot.column - 1)?.row ?? 0;
    while (taken.has(`${spot.column} ${spot.row}`)) spot.row++;
    taken.add(`${spot.column} ${spot.row}`);
    return spot;
  }
  for (const { id } of boxes) place(id);
  /** @param {string} id */
  return (id) => ({ x: 2 + place(id).column * ACROSS, y: 2 + place(id).row * DOWN });
}

/** @param {SVGElement} svg @param {Box[]} boxes @param {Arrow[]} all */
export function drawGraph(svg, boxes, all) {
  const ids = new Set(boxes.map(({ id }) => id));
  const arrows = all.filter(({ from, to }) => ids.has(from) && ids.has(to));
  const at = arrange(boxes, arrows);
  const width = Math.max(0, ...boxes.map(({ id }) => at(id).x)) + WIDTH + 2;
  const height = Math.max(0, ...boxes.map(({ id }) => at(id).y)) + HEIGHT + 2;
  for (const [name, value] of Object.entries({
    class: 'graph',
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
  }))
    svg.setAttribute(name, `${value}`);
  svg.replaceChildren(
    ...arrows.map(({ from, to, weak }) => {
      const [x0, y0, x1, y1] = [
        at(from).x + WIDTH,
        at(from).y + HEIGHT / 2,
        at(to).x - 1,
        at(to).y + HEIGHT / 2,
      ];
      const bend = x1 - (ACROSS - WIDTH);
      return shape('path', {
        class: weak ? 'weak' : '',
        d: `M${x0} ${y0}H${bend}C${bend + 20} ${y0} ${bend + 10} ${y1} ${x1 - 6} ${y1}H${x1}m-5 -4l5 4l-5 4`,
      });
    }),
    ...boxes.map(({ id, label, note, style }) =>
      shape(
        'g',
        { class: style, transform: `translate(${at(id).x} ${at(id).y})` },
        shape('title', {}, label),
        shape('rect', { width: WIDTH, height: HEIGHT, rx: 8 }),
        shape(
          'text',
          { x: WIDTH / 2, y: 17 },
          label.length > 16 ? `${label.slice(0, 15)}…` : label,
        ),
        shape('text', { x: WIDTH / 2, y: 32, class: 'note' }, note),
      ),
    ),
  );
}
