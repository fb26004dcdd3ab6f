// Follows the log, in which a crash comes with its backtrace.
import { byId, element, every, shortName } from './dom.mjs';

const KEPT = 1000;

/** @param {import('./worldd.mjs').World} world */
export function startLog(world) {
  /** @type {[HTMLElement, HTMLSelectElement]} */
  const [list, choice] = [byId('log'), byId('log-unit')];
  let after = 0;
  /** @param {HTMLElement} item */
  const filter = (item) =>
    (item.hidden = choice.value !== '' && item.dataset.unit !== choice.value);

  /** @param {any} line */
  function add(line) {
    const unit = shortName(line.unit);
    const item = element(
      'li',
      {},
      element(
        'span',
        { className: 'dim' },
        `${new Date(line.time / 1000).toTimeString().slice(0, 8)} ${unit}[${line.tick}] `,
      ),
      element('span', { className: line.level }, line.message),
    );
    item.dataset.unit = unit;
    filter(item);
    list.append(item);
    if (![...choice.options].some(({ value }) => value === unit))
      choice.append(element('option', {}, unit));
  }

  choice.onchange = () => {
    list.querySelectorAll('li').forEach(filter);
    list.scrollTop = list.scrollHeight;
  };
  // The daemon may be a new one, which counts from the start.
  world.on('close', () => (after = 0));
  every(100, async () => {
    const { cursor, lines } = await world.request('logs', { after, lines: KEPT, wait: true });
    const following = list.scrollTop + list.clientHeight >= list.scrollHeight - 4;
    if (!after) list.replaceChildren();
    after = cursor;
    lines.forEach(add);
    while (list.children.length > KEPT) list.firstChild?.remove();
    if (following) list.scrollTop = list.scrollHeight;
  });
}
