// A stacked chart of each service's time in a tick, from the differences between samples.
import { byId, colour, duration, element, shortName, surface } from './dom.mjs';

const [SAMPLES, LEFT, TOP] = [60, 62, 8];

/** Nanoseconds a tick, by unit. @type {Map<string, number>[]} */
const samples = [];
/** @type {{tick: number, totals: Map<string, number>} | undefined} */
let last;

/** @param {string[]} names */
function draw(names) {
  const { pen, width, height } = surface(byId('chart'));
  const highest = Math.max(
    1000,
    ...samples.map((sample) => [...sample.values()].reduce((a, b) => a + b, 0)),
  );
  const power = 10 ** Math.floor(Math.log10(highest));
  const scale = Math.ceil(highest / power) * power;
  const [bar, tall] = [(width - LEFT) / SAMPLES, height - 2 * TOP];
  Object.assign(pen, {
    font: '12px system-ui, sans-serif',
    textAlign: 'right',
    textBaseline: 'middle',
  });
  for (const share of [0, 0.5, 1]) {
    pen.fillStyle = '#2e3744';
    pen.fillRect(LEFT, TOP + tall * (1 - share), width, 1);
    pen.fillStyle = '#93a0b1';
    pen.fillText(share ? duration(scale * share) : '0', LEFT - 8, TOP + tall * (1 - share));
  }
  samples.forEach((sample, i) => {
    let y = TOP + tall;
    names.forEach((name, n) => {
      const size = ((sample.get(name) ?? 0) / scale) * tall;
      pen.fillStyle = colour(n);
      pen.fillRect(width - (samples.length - i) * bar, (y -= size), Math.max(bar - 1, 1), size);
    });
  });
}

/** @param {any} status @param {any[]} units */
export function showTiming(status, units) {
  const totals = new Map(
    units.filter((unit) => unit.turns).map((unit) => [unit.name, Number(unit.turn_nsec)]),
  );
  const before = last;
  last = { tick: status.tick, totals };
  if (before && status.tick > before.tick) {
    const ticks = status.tick - before.tick;
    samples.push(
      new Map(
        [...totals].map(([name, total]) => [
          name,
          Math.max(total - (before.totals.get(name) ?? 0), 0) / ticks,
        ]),
      ),
    );
    samples.splice(0, samples.length - SAMPLES);
  }
  const names = [...totals.keys()];
  draw(names);
  byId('legend').replaceChildren(
    ...names.map((name, n) => {
      const swatch = element('b');
      swatch.style.background = colour(n);
      return element(
        'li',
        {},
        swatch,
        `${shortName(name)} `,
        element('span', { className: 'dim' }, duration(samples.at(-1)?.get(name) ?? 0)),
      );
    }),
  );
}
