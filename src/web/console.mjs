// The SQL console.
import { byId, element } from './dom.mjs';

const SHOWN = 500;

/** @param {import('./worldd.mjs').World} world @param {(id: number) => void} inspect */
export function startConsole(world, inspect) {
  const [form, input, note] = [byId('query'), byId('sql'), byId('sql-note')];

  /** @param {any} value @param {string} column */
  function cell(value, column) {
    if (column === 'entity' && value)
      return element(
        'td',
        {},
        element('button', { className: 'link', onclick: () => inspect(value) }, `${value}`),
      );
    if (value instanceof Uint8Array)
      value = `x'${[...value].map((byte) => byte.toString(16).padStart(2, '0')).join('')}'`;
    return element('td', { className: value === null ? 'dim' : '' }, `${value ?? 'NULL'}`);
  }

  async function run() {
    Object.assign(note, { textContent: 'Running…', className: 'dim' });
    byId('rows').replaceChildren();
    /** @type {{columns: string[], rows: any[][]}} */
    const { columns, rows } = await world.request('sql', { query: input.value });
    note.textContent = `${rows.length.toLocaleString()} row${rows.length === 1 ? '' : 's'}${rows.length > SHOWN ? `, of which ${SHOWN} are shown` : ''}`;
    byId('rows').append(
      element('tr', {}, ...columns.map((column) => element('th', {}, column))),
      ...rows
        .slice(0, SHOWN)
        .map((row) => element('tr', {}, ...row.map((value, i) => cell(value, columns[i])))),
    );
  }

  input.placeholder = 'SELECT * FROM Position LIMIT 20';
  input.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    run().catch((error) => Object.assign(note, { textContent: error.message, className: 'bad' }));
  };
}
