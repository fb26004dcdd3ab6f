// The units, as a graph and as a table with buttons.
import { byId, element, shortName } from './dom.mjs';
import { drawGraph } from './graph.mjs';

/** @param {any} unit */
const styleOf = (unit) =>
  unit.reason === 'failed' ? 'bad' : ['up', 'down'].includes(unit.state) ? unit.state : 'busy';
/** @param {any} unit */
const stateOf = (unit) => (unit.reason && unit.state === 'down' ? unit.reason : unit.state);

/** @param {any} unit @returns {import('./graph.mjs').Arrow[]} */
function arrowsOf(unit) {
  const earlier = new Set([...unit.requires, ...unit.wants, ...unit.after]);
  return [
    ...[...earlier].map((from) => ({ from, to: unit.name, weak: !unit.requires.includes(from) })),
    ...unit.before.map((/** @type {string} */ to) => ({ from: unit.name, to, weak: true })),
  ];
}

/** Rows last, so that a button keeps the focus and a click is not lost. @type {Map<string, HTMLTableRowElement>} */
const rows = new Map();

/** @param {string} name @param {(method: string, parameters: object) => void} command */
function makeRow(name, command) {
  const buttons = ['Start', 'Stop', 'Restart'].map((verb) =>
    element(
      'button',
      {
        ariaLabel: `${verb} ${shortName(name)}`,
        onclick: () => command(verb.toLowerCase(), { units: [name] }),
      },
      verb,
    ),
  );
  const row = element(
    'tr',
    {},
    element('td'),
    element('td'),
    element('td', { className: 'dim' }),
    element('td', {}, ...buttons),
  );
  row.dataset.unit = name;
  rows.set(name, row);
  return row;
}

/** @param {HTMLTableRowElement} row @param {any} unit */
function fillRow(row, unit) {
  const [name, state, restarts] = row.cells;
  const [start, stop] = row.querySelectorAll('button');
  const about = unit.error ?? unit.status ?? unit.description ?? '';
  name.replaceChildren(
    shortName(unit.name),
    element('small', { className: unit.error ? 'bad' : 'dim' }, about),
  );
  Object.assign(state, { textContent: stateOf(unit), className: styleOf(unit) });
  restarts.textContent = unit.restarts
    ? `${unit.restarts} restart${unit.restarts > 1 ? 's' : ''}`
    : '';
  start.disabled = unit.state === 'up';
  stop.disabled = unit.state === 'down' && unit.reason !== 'dependency';
  // Nothing on this page could start it again.
  if (unit.status?.startsWith('Serving http')) stop.disabled = true;
}

/** @param {any[]} units @param {(method: string, parameters: object) => void} command */
export function showServices(units, command) {
  const table = byId('units');
  const wanted = units.map((unit) => rows.get(unit.name) ?? makeRow(unit.name, command));
  if (wanted.length !== table.rows.length || wanted.some((row, i) => row !== table.rows[i]))
    table.replaceChildren(...wanted);
  units.forEach((unit, i) => fillRow(wanted[i], unit));
  drawGraph(
    byId('graph'),
    units.map((unit) => ({
      id: unit.name,
      label: shortName(unit.name),
      note: stateOf(unit),
      style: styleOf(unit),
    })),
    units.flatMap(arrowsOf),
  );
}
