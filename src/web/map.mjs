// The map: whatever has Position.x and Position.y. It subscribes only to what the window shows.
import { byId, colour, surface } from './dom.mjs';
import { nameOf } from './inspector.mjs';

/** @typedef {import('./worldd.mjs').Entity} Entity */
/** @typedef {import('./worldd.mjs').View} View */
/**
 * What a world's own dashboard.mjs may export. The pen counts in the world's units.
 * @typedef {object} Scene
 * @property {string[]} [components] Those that it needs, besides Position.
 * @property {number[]} [bounds] Left, top, right and bottom of the first view.
 * @property {(pen: CanvasRenderingContext2D, view: View) => void} [below]
 * @property {(entity: Entity) => number} [layer] Higher ones are drawn later.
 * @property {(pen: CanvasRenderingContext2D, entity: Entity, id: number) => boolean} [draw] At 0, 0. False leaves it a dot.
 * @property {(pen: CanvasRenderingContext2D, view: View) => void} [above]
 * @property {(view: View) => string} [caption]
 */

const [RATE, MOST_SHOWN, PICK_PIXELS] = [10, 20000, 14];
const BOUNDS =
  'SELECT min(x), min(y), max(x), max(y), count(*) FROM Position WHERE abs(x) + abs(y) < 1e30';

class Chart {
  camera = { x: 0, y: 0, radius: 100 };
  widest = Infinity;
  /** @type {View | undefined} */
  view;
  /** Where each is drawn, which trails its Position by an update. @type {Map<number, {x: number, y: number}>} */
  spots = new Map();
  /** @type {Map<string, string>} */
  colours = new Map();
  /** @type {View | undefined} */
  #next;
  #drawnAt = 0;

  /** @param {import('./worldd.mjs').World} world @param {Scene} scene @param {HTMLCanvasElement} canvas */
  constructor(world, scene, canvas) {
    this.world = world;
    this.scene = scene;
    this.canvas = canvas;
  }

  get scale() {
    return Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / 2 / this.camera.radius;
  }

  /** @param {{offsetX: number, offsetY: number}} pointer */
  placeOf({ offsetX, offsetY }) {
    return {
      x: this.camera.x + (offsetX - this.canvas.clientWidth / 2) / this.scale,
      y: this.camera.y + (offsetY - this.canvas.clientHeight / 2) / this.scale,
    };
  }

  async frame() {
    const [[...bounds]] = (await this.world.request('sql', { query: BOUNDS })).rows;
    const count = bounds.pop();
    const [left, top, right, bottom] = this.scene.bounds ?? bounds;
    if (count > MOST_SHOWN)
      this.widest =
        Math.sqrt(
          (Math.max((bounds[2] - bounds[0]) * (bounds[3] - bounds[1]), 1) * MOST_SHOWN) / count,
        ) / 4;
    const radius = Math.min(0.52 * Math.max(right - left, bottom - top) || 100, this.widest);
    this.camera = { x: (left + right) / 2, y: (top + bottom) / 2, radius };
  }

  /** The old view stays until the new one is whole. */
  async follow() {
    const { x, y } = this.camera;
    const radius =
      (1.1 * Math.hypot(this.canvas.clientWidth, this.canvas.clientHeight)) / 2 / this.scale;
    /** @type {{name: string, sort: string}[]} */
    const types = (await this.world.request('schema')).types;
    const optional = types
      .filter(({ name, sort }) => this.scene.components?.includes(name) ?? sort === 'Component')
      .map(({ name }) => name);
    this.#next?.close();
    const view = (this.#next = this.world.subscribe({
      components: ['Position'],
      optional,
      near: { x, y, radius },
      rate: RATE,
    }));
    await view.ready;
    this.view?.close();
    [this.view, this.#next] = [view, undefined];
  }

  /** @param {number} factor @param {{x: number, y: number}} fixed */
  zoom(factor, fixed = this.camera) {
    const { x, y, radius } = this.camera;
    const change = Math.min(Math.max(radius * factor, 0.01), this.widest) / radius;
    this.camera = {
      x: fixed.x + (x - fixed.x) * change,
      y: fixed.y + (y - fixed.y) * change,
      radius: radius * change,
    };
  }

  /** @param {{x: number, y: number}} place */
  pick({ x, y }) {
    let [found, least] = [0, PICK_PIXELS / this.scale];
    for (const [id, spot] of this.spots) {
      const distance = Math.hypot(spot.x - x, spot.y - y);
      if (distance < least) [found, least] = [id, distance];
    }
    return found;
  }

  /** @param {View} view @param {number} now */
  #glide(view, now) {
    const share = 1 - Math.exp((-(now - this.#drawnAt) / 1000) * RATE);
    this.#drawnAt = now;
    for (const id of this.spots.keys()) if (!view.entities.has(id)) this.spots.delete(id);
    for (const [id, { Position }] of view.entities) {
      const { x, y } = this.spots.get(id) ?? Position;
      const far = !(Math.hypot(Position.x - x, Position.y - y) < this.camera.radius / 2);
      this.spots.set(
        id,
        far
          ? { x: Position.x, y: Position.y }
          : { x: x + (Position.x - x) * share, y: y + (Position.y - y) * share },
      );
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} id @param {Entity} entity @param {number} pixel */
  #drawEntity(pen, id, entity, pixel) {
    const { x, y } = this.spots.get(id) ?? entity.Position;
    if (this.scene.draw) {
      pen.save();
      pen.translate(x, y);
      const drawn = this.scene.draw(pen, entity, id);
      pen.restore();
      if (drawn) return;
    }
    const kind = Object.keys(entity).sort().join();
    if (!this.colours.has(kind)) this.colours.set(kind, colour(this.colours.size));
    pen.fillStyle = this.colours.get(kind) ?? '';
    pen.fillRect(x - 2 * pixel, y - 2 * pixel, 4 * pixel, 4 * pixel);
  }

  /** @param {CanvasRenderingContext2D} pen @param {View} view @param {number | string} selected */
  #drawLabels(pen, view, selected) {
    Object.assign(pen, {
      font: '12px system-ui, sans-serif',
      textAlign: 'center',
      fillStyle: '#fff',
      lineJoin: 'round',
    });
    for (const [id, entity] of view.entities) {
      const [name, spot] = [nameOf(entity), this.spots.get(id)];
      if (!spot || (!name && id !== selected)) continue;
      const x = (spot.x - this.camera.x) * this.scale + this.canvas.clientWidth / 2;
      const y = (spot.y - this.camera.y) * this.scale + this.canvas.clientHeight / 2;
      Object.assign(pen, { strokeStyle: '#000a', lineWidth: 3 }).strokeText(name ?? '', x, y - 14);
      pen.fillText(name ?? '', x, y - 14);
      Object.assign(pen, { strokeStyle: '#fff', lineWidth: 2 }).beginPath();
      if (id === selected) pen.arc(x, y, 10, 0, 2 * Math.PI);
      pen.stroke();
    }
  }

  /** @param {number} now @param {number | string} selected */
  draw(now, selected) {
    const { view, scene, scale } = this;
    const { pen, width, height } = surface(this.canvas);
    if (!view) return;
    this.#glide(view, now);
    pen.save();
    pen.transform(
      scale,
      0,
      0,
      scale,
      width / 2 - this.camera.x * scale,
      height / 2 - this.camera.y * scale,
    );
    scene.below?.(pen, view);
    const entities = [...view.entities];
    const { layer } = scene;
    if (layer) entities.sort(([, a], [, b]) => layer(a) - layer(b));
    for (const [id, entity] of entities) this.#drawEntity(pen, id, entity, 1 / scale);
    scene.above?.(pen, view);
    pen.restore();
    this.#drawLabels(pen, view, selected);
    byId('caption').textContent =
      scene.caption?.(view) ?? `${view.entities.size.toLocaleString()} entities near here`;
  }
}

/**
 * @param {import('./worldd.mjs').World} world @param {Scene} scene
 * @param {{show: (id: number | string) => void, shown: () => number | string}} inspector
 */
export function startMap(world, scene, inspector) {
  /** @type {HTMLCanvasElement} */
  const canvas = byId('map');
  const chart = new Chart(world, scene, canvas);
  let [timer, dragged] = [0, 0];
  const explain = (/** @type {Error} */ error) =>
    (byId('caption').textContent =
      `The map needs a component Position with x and y (${error.message})`);
  function moved() {
    clearTimeout(timer);
    timer = window.setTimeout(() => chart.follow().catch(explain), 150);
  }
  /** @param {number} factor @param {{x: number, y: number}} [fixed] */
  function zoom(factor, fixed) {
    chart.zoom(factor, fixed);
    moved();
  }
  /** @param {number} now */
  function animate(now) {
    requestAnimationFrame(animate);
    chart.draw(now, inspector.shown());
  }

  byId('zoom-in').onclick = () => zoom(1 / 1.5);
  byId('zoom-out').onclick = () => zoom(1.5);
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(event.deltaY / 500), chart.placeOf(event));
  };
  canvas.onpointerdown = (event) => {
    dragged = 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    dragged += Math.hypot(event.movementX, event.movementY);
    chart.camera.x -= event.movementX / chart.scale;
    chart.camera.y -= event.movementY / chart.scale;
    moved();
  };
  canvas.onclick = (event) =>
    dragged < 5 && inspector.show(chart.pick(chart.placeOf(event)) || 'world');
  const begin = () => {
    new ResizeObserver(moved).observe(canvas);
    world.on('open', moved);
    requestAnimationFrame(animate);
  };
  const attempt = () =>
    chart.frame().then(begin, (error) => {
      explain(error);
      setTimeout(attempt, 5000);
    });
  attempt();
}
