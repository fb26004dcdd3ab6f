// The dashboard and the arena's page, in headless Chromium. $SCREENSHOTS names a folder for pictures.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import test from 'node:test';
import { chromium } from 'playwright-core';
import { startWorld, until } from './world.mjs';

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync('command -v chromium').toString().trim(),
  args: ['--disable-gpu', '--disable-quic'],
});
test.after(() => browser.close());

/** Fails the test on a script's error, a dialog, or a request to anywhere else.
 * @param {import('node:test').TestContext} t @param {string} url */
async function open(t, url) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  /** @type {string[]} */
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => faults.push(dialog.message()));
  page.on(
    'request',
    (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()),
  );
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(url);
  return page;
}

/** @param {import('playwright-core').Page} page @param {string} name */
async function photograph(page, name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
}

test('the dashboard shows the village and controls it', async (t) => {
  const { ctl } = await startWorld(t, 'village');
  const page = await open(t, ctl('dashboard').url);
  const picture = () =>
    page.locator('#map').evaluate((map) => /** @type {HTMLCanvasElement} */ (map).toDataURL());
  const weather = page.locator('[data-unit="weather.service"]');
  await page.locator('#caption', { hasText: 'Day' }).waitFor();
  assert.equal(new URL(page.url()).hash, '');

  await page.getByLabel('Stop weather').click();
  await weather.getByText('stopped').waitFor();
  await page.locator('#graph').getByText('dependency').waitFor();
  assert.equal(
    ctl('list').find((/** @type {any} */ unit) => unit.name === 'weather.service').state,
    'down',
  );
  await page.getByRole('button', { name: 'Pause' }).click();
  let still = '';
  await until(async () => still === (still = await picture()));
  await page.getByRole('button', { name: 'Step' }).click();
  await page.getByRole('button', { name: 'Resume' }).click();
  await until(async () => still !== (await picture()));
  const [{ entity }] = ctl('sql', 'SELECT entity FROM Citizen');
  await page.getByLabel('Entity').fill(`${entity}`);
  await page.keyboard.press('Enter');
  const places = new Set();
  await until(
    async () => places.add(await page.locator('[name="Position.x"]').inputValue()).size > 2,
  );
  await page.getByLabel('Start weather', { exact: true }).click();
  await weather.getByText('up', { exact: true }).waitFor();

  await page.locator('#chains').getByText('plank', { exact: true }).last().waitFor();
  await page.locator('#legend').getByText('colony').waitFor();
  process.kill(ctl('status', 'crops').pid, 'SIGSEGV');
  await page.locator('#log').getByText('SIGSEGV').first().waitFor();
  await page.locator('#log .error', { hasText: '  at ' }).first().waitFor();
  await photograph(page, 'wide');
  await page.setViewportSize({ width: 390, height: 800 });
  await until(() => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await photograph(page, 'narrow');
});

test('a name with markup is shown as text, and can be edited', async (t) => {
  const { ctl } = await startWorld(t, 'village', '--paused');
  const name = '<script>alert(1)</script><img src=x onerror=alert(2)>';
  const [id] = ctl('spawn', `Name.text=${name}`, 'Position.x=128', 'Position.y=128').entities;
  ctl('despawn', ctl('sql', 'SELECT entity FROM Building WHERE kind = ?', 'storehouse')[0].entity);
  const page = await open(t, ctl('dashboard').url);
  await page.locator('#caption', { hasText: 'Day' }).waitFor();
  await page.getByLabel('Query').fill('SELECT * FROM Name');
  await page.getByRole('button', { name: 'Run' }).click();
  await page.locator('#rows').getByText(name).waitFor();
  await page.locator('#rows').getByRole('button').click();
  await page.locator('#entity-title').getByText(`${name} · ${id}`).waitFor();
  assert.equal(await page.locator('body script, img').count(), 0);

  await page.locator('[name="Position.x"]').fill('much');
  await page.keyboard.press('Enter');
  await page.getByRole('alert').getByText('much').waitFor();
  await page.locator('[name="Name.text"]').fill('Ada');
  await page.keyboard.press('Enter');
  await until(() => ctl('get', id).Name.text === 'Ada');
  await page.locator('#map').click({ position: { x: 5, y: 5 } });
  await page.locator('#entity-title').getByText('resources').waitFor();
  await page.locator('#map').click();
  await page.locator('#entity-title').getByText(/\d+$/).waitFor();
});

test('the dashboard asks for a token', async (t) => {
  const { address, token } = await startWorld(t, 'arena');
  const page = await open(t, address);
  await page.getByLabel('Token').fill(token('--player', 'ann'));
  await page.keyboard.press('Enter');
  await page.getByText('a player’s token').waitFor();
  await page.getByLabel('Token').fill(token('--admin'));
  await page.keyboard.press('Enter');
  await page.getByText('entities near here').waitFor();
  await photograph(page, 'generic');
});

test('two people play the arena', async (t) => {
  const { address, ctl, token } = await startWorld(
    t,
    'arena',
    '--set',
    'pilots.Guests=yes',
    '--set',
    'waves.Turrets=0',
  );
  const ann = await open(t, `${address}play/#token=${token('--player', 'ann')}`);
  const bob = await open(t, `${address}play/`);
  await bob.getByLabel('Token or name').fill('<b>bob');
  await bob.keyboard.press('Enter');
  await ann.locator('#scores').getByText('<b>bob: 0').waitFor();

  const pilot = () =>
    ctl('sql', "SELECT * FROM Pilot JOIN Position USING (entity) WHERE name = 'ann'")[0];
  const start = pilot();
  await ann.keyboard.down('d');
  await until(() => pilot().x > start.x + 1);
  await ann.keyboard.up('d');
  await until(() => ctl('get', start.entity).Velocity.x === 0);
  ctl(
    'spawn',
    '--prefab',
    'enemy',
    'Health.hp=1',
    `Position.x=${pilot().x + 5}`,
    `Position.y=${pilot().y}`,
  );
  await ann.mouse.move(1000, 450);
  await ann.mouse.down();
  await bob
    .locator('#scores')
    .getByText(/ann: [1-9]/)
    .waitFor();
  await photograph(ann, 'arena');
});
