// Shows one entity's fields as they change, and sets those that are edited.
import { byId, complain, dismiss, element, every } from './dom.mjs';

/** @typedef {import('./worldd.mjs').Entity} Entity */
/** @typedef {{name: string, type: string, values: string[]}} Field */

/** @param {Entity} entity @returns {string | undefined} */
export const nameOf = (entity) => entity.Name?.text ?? entity.Name?.name ?? entity.Pilot?.name;

/** The fewest digits that give the same f32. @param {number} value */
function single(value) {
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return Number(value.toPrecision(digits));
}

/** As worldd reads it back. @param {any} value @param {Field} field @returns {string} */
function textOf(value, field) {
  if (!Array.isArray(value)) return `${field.type.startsWith('f32') ? single(value) : value}`;
  return value
    .map((item) => (field.type.startsWith('string') ? JSON.stringify(item) : textOf(item, field)))
    .join(',');
}

/** @param {import('./worldd.mjs').World} world */
export function startInspector(world) {
  /** @type {number | string} */
  let shown = 'world';
  let layout = '';
  /** @type {((entity: Entity) => void)[]} */
  let fillers = [];

  /** @param {number | string} entity @param {string} component @param {Field} field */
  function makeInput(entity, component, field) {
    const choices =
      field.type === 'bool' ? ['false', 'true'] : field.type.endsWith(']') ? [] : field.values;
    /** @type {HTMLSelectElement | HTMLInputElement} */
    const input = choices.length
      ? element('select', {}, ...choices.map((choice) => element('option', {}, choice)))
      : element('input', { spellcheck: false });
    input.name = `${component}.${field.name}`;
    input.onchange = () => {
      input.blur();
      world
        .request('set', { entity, components: { [component]: { [field.name]: input.value } } })
        .then(dismiss, complain);
    };
    fillers.push((values) => {
      if (document.activeElement !== input)
        input.value = textOf(values[component][field.name], field);
    });
    return element('label', {}, element('span', { title: field.type }, field.name), input);
  }

  async function refresh() {
    const id = shown;
    /** @type {Entity} */
    const entity = await world
      .request('get', { entity: id })
      .catch((error) => (error.code === 'disconnected' ? {} : error));
    const failure = entity instanceof Error ? entity.message : '';
    const components = Object.entries(failure ? {} : entity);
    const shape = JSON.stringify([
      id,
      components.map(([name, fields]) => [name, Object.keys(fields)]),
    ]);
    /** @type {{name: string, fields: Field[]}[] | undefined} */
    const types = shape === layout ? undefined : (await world.request('schema')).types;
    if (id !== shown) return;
    if (types) {
      [layout, fillers] = [shape, []];
      byId('fields').replaceChildren(
        ...types
          .filter(({ name }) => !failure && Object.hasOwn(entity, name))
          .flatMap(({ name, fields }) => [
            element('h4', {}, name),
            ...fields.map((field) => makeInput(id, name, field)),
          ]),
      );
    }
    for (const fill of fillers) fill(entity);
    byId('entity-title').textContent =
      failure ||
      (id === 'world' ? 'The world’s resources' : `${nameOf(entity) || 'Entity'} · ${id}`);
  }

  /** @param {number | string} id */
  function show(id) {
    shown = id;
    byId('entity').value = id === 'world' ? '' : id;
    byId('inspector').scrollIntoView({ block: 'nearest', behavior: 'smooth' });
    refresh().catch(() => {});
  }

  byId('find').onsubmit = (/** @type {Event} */ event) => {
    const typed = byId('entity').value.trim();
    event.preventDefault();
    show(/^\d+$/.test(typed) ? Number(typed) : typed || 'world');
  };
  every(400, refresh);
  return { show, shown: () => shown };
}
