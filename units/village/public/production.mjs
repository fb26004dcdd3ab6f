// The colony's chains, from goods through buildings to goods, with what there is of each.
import { every, shape } from '/dom.mjs';
import { drawGraph } from '/graph.mjs';

/** Reads "sawmill: 2 wood -> 1 plank in 5s". @param {string} line */
function readRecipe(line) {
  const [, building, inputs, output, time] = line.match(/^(.*): (.*) -> (.*) in (.*)$/) ?? [];
  const goods = (/** @type {string} */ text) =>
    [...text.matchAll(/\d+ ([^, ]+)/g)].map((found) => found[1]);
  return { building, inputs: goods(inputs), outputs: goods(output), time };
}

/** @param {import('/worldd.mjs').World} world @param {HTMLElement} panel */
export function showProduction(world, panel) {
  const svg = panel.appendChild(
    shape('svg', { id: 'chains', role: 'img', 'aria-label': 'Production chains' }),
  );
  panel.className = 'scroll';
  svg.style.minWidth = '860px';
  const view = world.subscribe({ optional: ['Ledger', 'Building'], rate: 1 });
  /** @type {ReturnType<typeof readRecipe>[]} */
  let recipes = [];
  let worker = 0;

  every(1000, async () => {
    const { pid, state } = await world.request('status', { unit: 'colony' });
    // A reload brings a new process, and perhaps new content.
    if (state === 'up' && pid !== worker) {
      recipes = (await world.call('Recipes')).split('\n').filter(Boolean).map(readRecipe);
      worker = pid;
    }
    const all = [...view.entities.values()];
    const goods = [
      ...new Set(recipes.flatMap(({ inputs, outputs }) => [...inputs, ...outputs])),
    ].map((good) => {
      const {
        gathered = 0,
        made = 0,
        used = 0,
        stolen = 0,
      } = all.find(({ Ledger }) => Ledger?.good === good)?.Ledger ?? {};
      const held = gathered + made - used - stolen;
      return {
        id: `good ${good}`,
        label: good,
        note: `${held} held, ${used} used`,
        style: held ? 'busy' : 'down',
      };
    });
    const buildings = recipes.map(({ building, time }) => {
      const count = all.filter(
        ({ Building }) => Building?.kind === building && Building.stage === 'standing',
      ).length;
      return {
        id: building,
        label: building,
        note: `${count} built, ${time} each`,
        style: count ? 'up' : 'down',
      };
    });
    const arrows = recipes.flatMap(({ building, inputs, outputs }) => [
      ...inputs.map((good) => ({ from: `good ${good}`, to: building })),
      ...outputs.map((good) => ({ from: building, to: `good ${good}` })),
    ]);
    drawGraph(svg, [...goods, ...buildings], arrows);
  });
}
