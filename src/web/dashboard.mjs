// Signs in, shows the world's figures, and starts the panels.
import { startConsole } from './console.mjs';
import { byId, complain, dismiss, element, every } from './dom.mjs';
import { startInspector } from './inspector.mjs';
import { startLog } from './log.mjs';
import { startMap } from './map.mjs';
import { showServices } from './services.mjs';
import { showTiming } from './timing.mjs';
import { connect } from './worldd.mjs';

/** @param {string} text @param {string} style */
const showHealth = (text, style) =>
  Object.assign(byId('health'), { textContent: text, className: `pill ${style}` });

/** @param {any} status */
function showStatus(status) {
  const name = status.folder.split('/').pop();
  document.title = `${name} · worldd`;
  byId('world-name').textContent = name;
  showHealth(
    status.unhealthy ?? (status.paused ? 'paused' : 'running'),
    status.unhealthy ? 'bad' : status.paused ? 'busy' : 'up',
  );
  byId('pause').textContent = status.paused ? 'Resume' : 'Pause';
  byId('step').disabled = !status.paused;
  const figures = {
    Tick: status.tick,
    Saved: status.saved_tick,
    Entities: status.entities,
    Players: status.players,
  };
  byId('figures').replaceChildren(
    ...Object.entries(figures).map(([title, value]) =>
      element('div', {}, element('dt', {}, title), element('dd', {}, value.toLocaleString())),
    ),
  );
}

/** A world can draw itself, and add panels; see worldd-gateway(8). */
async function loadScene() {
  const url = new URL('play/dashboard.mjs', import.meta.url).href;
  if (!(await fetch(url)).ok) return {};
  return import(url).catch((error) => (complain(error), {}));
}

/** @param {import('./worldd.mjs').World} world */
async function startPanels(world) {
  let paused = false;
  async function refresh() {
    const [status, units] = await Promise.all([world.request('status'), world.request('list')]);
    paused = status.paused;
    showStatus(status);
    showServices(units, command);
    showTiming(status, units);
  }
  /** @param {string} method @param {object} [parameters] */
  function command(method, parameters) {
    world
      .request(method, parameters)
      .catch(complain)
      .then(refresh)
      .catch(() => {});
  }
  byId('pause').onclick = () => command(paused ? 'resume' : 'pause');
  byId('step').onclick = () => command('step');
  byId('clock').hidden = false;
  document.querySelector('main')?.removeAttribute('hidden');
  every(1000, refresh);
  startLog(world);
  const inspector = startInspector(world);
  startConsole(world, inspector.show);
  const scene = await loadScene();
  startMap(world, scene, inspector);
  scene.start?.(world, (/** @type {string} */ title) => {
    const body = element('div');
    byId('journal').before(
      element('section', { className: 'panel wide' }, element('h2', {}, title), body),
    );
    return body;
  });
}

/** @param {string | null} token */
function signIn(token) {
  if (token) sessionStorage.setItem('token', token);
  else sessionStorage.removeItem('token');
  history.replaceState(null, '', location.pathname);
}

/** @param {string} why */
function askForToken(why) {
  signIn(null);
  showHealth(why, 'bad');
  document.querySelector('main')?.setAttribute('hidden', '');
  byId('clock').hidden = true;
  byId('login').hidden = false;
}

const token =
  new URLSearchParams(location.hash.slice(1)).get('token') ?? sessionStorage.getItem('token');
signIn(token);
addEventListener('hashchange', () => location.reload());
byId('login').onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  signIn(byId('token').value.trim());
  location.reload();
};
if (token) {
  const world = connect({ token });
  world.on('close', (error, final) =>
    final ? askForToken(error.message) : showHealth('reconnecting', 'bad'),
  );
  world.on('open', dismiss);
  const identity = await world.ready.catch(() => null);
  if (identity?.role === 'admin') startPanels(world);
  else if (identity) world.on('close', () => askForToken('that is a player’s token')).close();
} else {
  askForToken('');
}
