// How the dashboard draws the village. Lengths are metres.
import { showProduction } from './production.mjs';

/** @typedef {import('/worldd.mjs').Entity} Entity */
/** @typedef {import('/worldd.mjs').View} View */
/** @typedef {CanvasRenderingContext2D} Pen */

const [VALLEY, RAIN_CELLS] = [256, 16];
const CELL = VALLEY / RAIN_CELLS;
/** @type {Record<string, string>} */
const GRASS = { spring: '#5d9250', summer: '#6b9645', autumn: '#8a8c4a', winter: '#b7c4c2' };
/** @type {Record<string, string>} */
const LEAVES = { spring: '#2f7041', summer: '#27603a', autumn: '#b5652a', winter: '#4a6b5e' };
const COATS = ['#e8554e', '#4e9be8', '#f2c94c', '#b57be0', '#f58fb0', '#4fd1c5', '#f0f0f0'];
const ROOFS = ['#b5523b', '#8d5a3b', '#5f6f8c', '#a8743a', '#7b4d5e', '#55707a'];
const MONTHS =
  'January February March April May June July August September October November December'.split(
    ' ',
  );

export const bounds = [48, 48, VALLEY - 48, VALLEY - 48];
export const components =
  'Name Crop Soil Ripe Building Deposit Depletion Work Raider Calendar Weather Rainfall'.split(' ');

let season = 'spring';
/** Seconds for which the world has been seen to run, so that rain hangs still in a pause. */
const clock = { time: 0, tick: 0, tickedAt: 0, drawnAt: 0 };

/** @param {string} text */
const hash = (text) =>
  [...text].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
/** The same number from 0 to 1 for the same seed. @param {number} seed */
const scatter = (seed) => Math.abs(Math.sin(seed * 12.9898) * 43758.5453) % 1;

/** @param {Pen} pen @param {string} fill @param {number} x @param {number} y @param {number} radius */
function disc(pen, fill, x, y, radius) {
  pen.fillStyle = fill;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** @param {Pen} pen @param {string} fill @param {[number, number, number, number]} place */
function box(pen, fill, ...place) {
  pen.fillStyle = fill;
  pen.fillRect(...place);
}

/** The cells in which it rains. @param {View} view */
function showers(view) {
  /** @type {number[]} */
  const map = view.resources.Rainfall?.map ?? [];
  return map
    .map((rain, seed) => ({
      rain,
      seed,
      x: ((seed % RAIN_CELLS) + 0.5) * CELL,
      y: (Math.floor(seed / RAIN_CELLS) + 0.5) * CELL,
    }))
    .filter(({ rain }) => rain > 0.3);
}

/** @param {Pen} pen @param {View} view */
export function below(pen, view) {
  season = view.resources.Calendar?.season ?? season;
  box(pen, GRASS[season], -1e5, -1e5, 2e5, 2e5);
  for (let i = 0; i < 120; i++)
    disc(
      pen,
      i % 2 ? '#ffffff07' : '#00000008',
      (2 * scatter(i) - 0.5) * VALLEY,
      (2 * scatter(i + 500) - 0.5) * VALLEY,
      8 + 22 * scatter(i + 900),
    );
  for (const { x, y, rain } of showers(view)) {
    const cloud = pen.createRadialGradient(x, y, 0, x, y, 1.6 * CELL);
    cloud.addColorStop(0, `rgb(30 55 85 / ${Math.min(rain / 200, 0.14)})`);
    cloud.addColorStop(1, 'rgb(30 55 85 / 0)');
    pen.fillStyle = cloud;
    pen.fillRect(x - 1.6 * CELL, y - 1.6 * CELL, 3.2 * CELL, 3.2 * CELL);
  }
}

/** @param {Pen} pen @param {Entity} entity */
function drawCrop(pen, { Crop, Soil, Ripe }) {
  const growth = Math.min(Math.max(Crop.growth, 0), 1);
  const ripe = Crop.kind === 'wheat' ? '#f2c94c' : '#e6d796';
  box(pen, `hsl(28 38% ${42 - 18 * (Soil?.water ?? 0)}%)`, -1.1, -1.1, 2.2, 2.2);
  box(
    pen,
    Ripe ? ripe : `hsl(${112 - 55 * growth} 52% 50%)`,
    -0.15 - growth * 0.6,
    -1.1,
    0.3 + growth * 1.2,
    2.2,
  );
}

/** @param {Pen} pen @param {Entity} entity @param {number} id */
function drawDeposit(pen, { Deposit, Depletion }, id) {
  const size = (2 + scatter(id)) / (1 + 0.15 * Math.max(Depletion?.taken ?? 0, 0));
  disc(pen, '#00000030', 0.6, 0.8, size);
  disc(pen, Deposit.kind === 'tree' ? LEAVES[season] : '#858c94', 0, 0, size);
  disc(pen, '#ffffff28', -size / 4, -size / 4, size * 0.55);
}

/** @param {Pen} pen @param {Entity} entity */
function drawBuilding(pen, { Building: { kind, stage, width, depth } }) {
  const [x, y] = [-width / 2, -depth / 2];
  if (stage === 'standing') {
    box(pen, '#00000038', x + 0.8, y + 1, width, depth);
    box(pen, ROOFS[hash(kind) % ROOFS.length], x, y, width, depth);
    box(pen, '#ffffff2c', x, y, width, depth / 2);
    box(pen, '#00000050', x, -0.15, width, 0.3);
  } else {
    box(pen, '#8b735580', x, y, width, depth);
    pen.setLineDash(stage === 'site' ? [1, 0.7] : [0.2, 1]);
    Object.assign(pen, { strokeStyle: '#f3e3c3', lineWidth: 0.35 }).strokeRect(x, y, width, depth);
  }
  const scale = pen.getTransform().a / devicePixelRatio;
  if (scale < 2.4) return;
  pen.scale(1 / scale, 1 / scale);
  Object.assign(pen, {
    font: '10px system-ui, sans-serif',
    textAlign: 'center',
    fillStyle: '#fffffff0',
    shadowColor: '#000',
    shadowBlur: 3,
  });
  pen.fillText(kind, 0, (depth / 2) * scale + 11);
}

/** @param {Pen} pen @param {Entity} entity */
function drawPerson(pen, { Work, Raider }) {
  disc(pen, '#00000040', 0.3, 0.5, 1.5);
  disc(pen, Raider ? '#ff3b30' : '#22262c', 0, 0, 1.5);
  disc(
    pen,
    Raider ? '#1a1a1a' : Work.job ? COATS[hash(Work.job) % COATS.length] : '#9aa3ad',
    0,
    0,
    1.2,
  );
  disc(pen, Raider ? '#1a1a1a' : '#f1c9a5', 0, -0.3, 0.55);
  if (Work?.load) box(pen, ROOFS[hash(Work.good) % ROOFS.length], 0.7, -1.7, 1.3, 1.3);
}

/** @param {Entity} entity */
export const layer = (entity) => (entity.Crop ? 0 : entity.Deposit ? 1 : entity.Building ? 2 : 3);

/** @param {Pen} pen @param {Entity} entity @param {number} id */
export function draw(pen, entity, id) {
  if (entity.Crop) drawCrop(pen, entity);
  else if (entity.Deposit) drawDeposit(pen, entity, id);
  else if (entity.Building) drawBuilding(pen, entity);
  else if (entity.Work || entity.Raider) drawPerson(pen, entity);
  else return false;
  return true;
}

/** @param {Pen} pen @param {View} view */
export function above(pen, view) {
  const now = performance.now() / 1000;
  if (view.tick !== clock.tick) Object.assign(clock, { tick: view.tick, tickedAt: now });
  if (now - clock.tickedAt < 0.3) clock.time += now - clock.drawnAt;
  clock.drawnAt = now;
  const snow = view.resources.Weather?.temperature < 0;
  const drops = new Path2D();
  for (const { x, y, rain, seed } of showers(view)) {
    for (let n = 0; n < Math.min(rain / 5, 4); n++) {
      const fall = (clock.time * (snow ? 0.3 : 1.6) + scatter(seed * 7 + n)) % 1;
      const [left, top] = [
        x + (scatter(seed * 13 + n) - 0.5 - fall * 0.3) * CELL,
        y + (fall - 0.5) * CELL,
      ];
      drops.moveTo(left, top);
      drops.lineTo(left - (snow ? 0.01 : 0.7), top + (snow ? 0 : 2.4));
    }
  }
  Object.assign(pen, {
    strokeStyle: snow ? '#fff' : '#d5e8ff80',
    lineWidth: snow ? 0.9 : 0.25,
    lineCap: 'round',
  }).stroke(drops);
}

/** @param {View} view */
export function caption({ resources: { Calendar, Weather } }) {
  if (!Calendar || !Weather) return '';
  return `Day ${Math.floor(Calendar.day) + 1}, ${MONTHS[Calendar.month - 1]} · ${Weather.sky}, ${Weather.temperature.toFixed(0)} °C`;
}

/** @param {import('/worldd.mjs').World} world @param {(title: string) => HTMLElement} addPanel */
export function start(world, addPanel) {
  showProduction(world, addPanel('Production'));
}
