// Runs an example world for one test, on the programs of $BUILD.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';

const build = resolve(process.env.BUILD ?? 'build');

/** Polls until it gives something true, for at most a minute.
 * @template T @param {() => T | Promise<T>} condition @returns {Promise<NonNullable<T>>} */
export async function until(condition) {
  for (const deadline = Date.now() + 60000; Date.now() < deadline; await setTimeout(5)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`waited in vain for ${condition}`);
}

/** @param {import('node:test').TestContext} test @param {string} example @param {...string} options */
export async function startWorld(test, example, ...options) {
  const folder = mkdtempSync(join(tmpdir(), 'worldd-web-'));
  const socket = join(folder, 'socket');
  const env = { ...process.env, WORLDD_SOCKET: socket, XDG_RUNTIME_DIR: folder };
  /** @param {...(string | number)} words */
  const ctl = (...words) =>
    JSON.parse(
      execFileSync(join(build, 'svcctl'), ['--json', ...words.map(String)], {
        env,
        stdio: 'pipe',
      }).toString() || 'null',
    );
  /** @type {import('node:child_process').ChildProcess} */
  let daemon;

  // The port must be the same after a restart.
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const listen = `127.0.0.1:${/** @type {any} */ (probe.address()).port}`;
  probe.close();

  async function boot() {
    const settings = [
      '--units',
      join(folder, 'w'),
      '--set',
      `gateway.Listen=${listen}`,
      ...options,
    ];
    daemon = spawn(join(build, 'worldd'), settings, { env, stdio: 'ignore' });
    await until(() => spawnSync(join(build, 'svcctl'), ['start', 'gateway'], { env }).status === 0);
  }
  /** @param {NodeJS.Signals} signal */
  async function end(signal) {
    daemon.kill(signal);
    await once(daemon, 'exit');
  }

  ctl('init', join(folder, 'w'), '--example', example);
  test.after(() => end('SIGTERM').then(() => rmSync(folder, { recursive: true })));
  await boot();
  /** @type {string} */
  const address = ctl('dashboard').address;
  return {
    ctl,
    socket,
    address,
    /** @param {...string} kind @returns {string} */
    token: (...kind) => ctl('token', 'create', ...kind).token,
    crash: () => end('SIGKILL').then(boot),
  };
}
