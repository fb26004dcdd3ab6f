// A player's page. It sends what the player wants, and draws what the server shows it.
import { byId, element, surface } from '/dom.mjs';
import { connect } from '/worldd.mjs';

/** @typedef {import('/worldd.mjs').Entity} Entity */
/** @typedef {import('/worldd.mjs').View} View */

const [SIGHT, SHOT_MILLISECONDS, GUESS_SECONDS] = [60, 120, 0.1];
/** @type {Record<string, number[]>} */
const KEYS = {
  KeyW: [0, -1],
  KeyA: [-1, 0],
  KeyS: [0, 1],
  KeyD: [1, 0],
  ArrowUp: [0, -1],
  ArrowLeft: [-1, 0],
  ArrowDown: [0, 1],
  ArrowRight: [1, 0],
};

/** @param {import('/worldd.mjs').World} world */
function listen(world) {
  /** @type {HTMLCanvasElement} */
  const canvas = byId('arena');
  const held = new Set();
  const aim = { angle: 0, timer: 0 };
  /** @param {KeyboardEvent | FocusEvent} event */
  function steer(event) {
    if (!(event instanceof KeyboardEvent)) held.clear();
    else if (!KEYS[event.code] || event.repeat) return;
    else held[event.type === 'keydown' ? 'add' : 'delete'](event.code);
    const [x, y] = [0, 1].map((axis) => [...held].reduce((sum, code) => sum + KEYS[code][axis], 0));
    world.emit('Steer', { x, y });
  }
  const fire = () => world.emit('Fire', { angle: aim.angle });
  window.onkeydown = window.onkeyup = window.onblur = steer;
  canvas.onpointermove = ({ offsetX, offsetY }) =>
    (aim.angle = Math.atan2(offsetY - canvas.clientHeight / 2, offsetX - canvas.clientWidth / 2));
  canvas.onlostpointercapture = () => clearInterval(aim.timer);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove?.(event);
    clearInterval(aim.timer);
    aim.timer = window.setInterval(fire, SHOT_MILLISECONDS);
    fire();
  };
}

/** @param {CanvasRenderingContext2D} pen @param {Entity} entity @param {boolean} own */
function drawEntity(pen, { Enemy, Health, Turret, Pilot, Velocity }, own) {
  pen.beginPath();
  if (!Enemy && !Turret && !Pilot) {
    pen.moveTo(0, 0);
    pen.lineTo(-(Velocity?.x ?? 0) / 40, -(Velocity?.y ?? 0) / 40);
    Object.assign(pen, { strokeStyle: '#ffe28a', lineWidth: 0.3 }).stroke();
    return;
  }
  pen.fillStyle = Pilot ? (own ? '#5fcf80' : '#6cb6ff') : Turret ? '#66748a' : '#ff7b72';
  if (Turret) pen.rect(-1, -1, 2, 2);
  else pen.arc(0, 0, Pilot ? 1.3 : 0.4 + 0.15 * Math.max(Health?.hp ?? 0, 0), 0, 2 * Math.PI);
  pen.fill();
  pen.scale(0.2, 0.2);
  Object.assign(pen, { font: '11px system-ui, sans-serif', textAlign: 'center' }).fillText(
    Pilot?.name ?? '',
    0,
    -11,
  );
}

/** Each is drawn where its speed will have taken it since the last update.
 * @param {View} view @param {number} me @param {number} age @param {number} flash */
function draw(view, me, age, flash) {
  const { pen, width, height } = surface(byId('arena'));
  const place = (/** @type {Entity} */ { Position, Velocity }) => ({
    x: Position.x + (Velocity?.x ?? 0) * Math.min(age, GUESS_SECONDS),
    y: Position.y + (Velocity?.y ?? 0) * Math.min(age, GUESS_SECONDS),
  });
  const pilot = view.entities.get(me);
  if (!pilot) return;
  const [centre, scale, side] = [
    place(pilot),
    Math.min(width, height) / 2 / SIGHT,
    view.resources.Arena.side,
  ];
  pen.transform(scale, 0, 0, scale, width / 2 - centre.x * scale, height / 2 - centre.y * scale);
  pen.fillStyle = flash > 0 ? '#24313a' : '#1b212a';
  pen.beginPath();
  pen.arc(centre.x, centre.y, SIGHT, 0, 2 * Math.PI);
  pen.fill();
  pen.fillStyle = '#2e3744';
  for (let line = 0; line <= side; line += 20) {
    pen.fillRect(line, 0, 0.15, side);
    pen.fillRect(0, line, side, 0.15);
  }
  for (const [id, entity] of view.entities) {
    pen.save();
    pen.translate(place(entity).x, place(entity).y);
    drawEntity(pen, entity, id === me);
    pen.restore();
  }
}

/** @param {View} view @param {number} me */
function showBoard(view, me) {
  const pilots = [...view.entities.values()]
    .flatMap(({ Pilot }) => Pilot ?? [])
    .sort((a, b) => b.kills - a.kills);
  byId('wave').textContent = `Wave ${view.resources.Arena.wave}`;
  byId('scores').replaceChildren(
    ...pilots.map(({ name, kills }) => element('li', {}, `${name}: ${kills}`)),
  );
  byId('heat').value = view.entities.get(me)?.Gun?.heat ?? 0;
}

/** @param {string} who */
async function play(who) {
  const world = connect(/^[0-9a-f]{48}$/.test(who) ? { token: who } : { name: who });
  sessionStorage.setItem('pilot', who);
  world.on('close', (error, final) => {
    if (final) sessionStorage.removeItem('pilot');
    byId('wave').textContent = 'Reconnecting';
    byId('refusal').textContent = error.message;
    [byId('login').hidden, byId('board').hidden] = [!final, final];
  });
  const view = world.subscribe({
    components: ['Position'],
    optional: ['Velocity', 'Enemy', 'Health', 'Turret', 'Pilot', 'Gun', 'Arena'],
  });
  const me = () => world.identity?.entity ?? 0;
  let [updatedAt, killedAt] = [0, -Infinity];
  view.on('update', () => {
    updatedAt = performance.now();
    showBoard(view, me());
  });
  world.on('event', ({ event }) => event === 'Kill' && (killedAt = performance.now()));
  await view.ready;
  [byId('login').hidden, byId('board').hidden] = [true, false];
  listen(world);
  (function animate() {
    if (byId('login').hidden) requestAnimationFrame(animate);
    draw(view, me(), (performance.now() - updatedAt) / 1000, killedAt + 120 - performance.now());
  })();
}

const token =
  new URLSearchParams(location.hash.slice(1)).get('token') ?? sessionStorage.getItem('pilot');
addEventListener('hashchange', () => location.reload());
history.replaceState(null, '', location.pathname);
byId('login').hidden = Boolean(token);
byId('login').onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  play(byId('who').value.trim()).catch(() => {});
};
if (token) play(token).catch(() => {});
