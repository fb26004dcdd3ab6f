// Stock clients that know only the manual, and the JavaScript client in Node.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createConnection } from 'node:net';
import test from 'node:test';
import { createDecodeStream, encode } from 'msgpack-lite';
import rpc from 'msgpack-rpc-lite';
import { connect } from '../../src/web/worldd.mjs';
import { startWorld, until } from './world.mjs';

test('a stock msgpack-rpc client', async (t) => {
  const { socket } = await startWorld(t, 'village');
  const client = new rpc.Client({ path: socket });
  /** @param {string} method @param {object} parameters @returns {Promise<any>} */
  const request = async (method, parameters) => (await client.request(method, parameters))?.[0];
  const { entities } = await request('spawn', { components: { Name: { text: 'Zoë' } } });
  assert.deepEqual(await request('get', { entity: entities[0] }), { Name: { text: 'Zoë' } });
  assert.equal((await request('stop', { units: ['weather'] })).units[0].state, 'down');
  await assert.rejects(request('get', { entity: 5 }), { code: 'failed' });
  client.close();
});

test('a stock WebSocket client, in JSON', async (t) => {
  const { address, token } = await startWorld(t, 'arena');
  const socket = new WebSocket(`${address}ws`);
  /** @type {any[]} */
  const received = [];
  socket.onmessage = ({ data }) => received.push(JSON.parse(data));
  await once(socket, 'open');
  socket.send(JSON.stringify([0, 1, 'login', [{ token: token('--player', 'ann') }]]));
  socket.send(JSON.stringify([0, 2, 'subscribe', [{ components: ['Pilot', 'Velocity'] }]]));
  const updates = () =>
    received.filter((message) => message[1] === 'update').map((message) => message[2][0]);
  const entered = await until(() => updates().flatMap(({ enter }) => enter)[0]);
  const { entity } = received[0][3];
  assert.deepEqual(entered, [entity, 0, ['ann', 0, false], 1, [0, 0]]);
  assert.deepEqual(updates()[0].layout[1], { name: 'Velocity', fields: ['x', 'y'] });
  socket.send(JSON.stringify([2, 'emit', [{ event: 'Steer', fields: { x: 0.5 } }]]));
  assert.deepEqual(await until(() => updates().flatMap(({ change }) => change)[0]), [
    entity,
    1,
    [9, 0],
  ]);
  socket.close();
});

test('the client keeps its copy through the deaths of gateway and daemon', async (t) => {
  const { address, ctl, token, crash } = await startWorld(t, 'village');
  const world = connect({ url: `${address}ws`, token: token('--admin') });
  t.after(() => world.close());
  const view = await world.subscribe({
    components: ['Position', 'Citizen'],
    optional: ['Calendar'],
  }).ready;
  const citizens = [...view.entities.keys()];
  for (const harm of [() => process.kill(ctl('status', 'gateway').pid, 'SIGKILL'), crash]) {
    const back = new Promise((resolve) => world.on('open', resolve));
    await harm();
    ctl('despawn', Number(citizens.pop()));
    await back;
  }
  const { tick } = await world.request('pause');
  await until(() => view.tick === tick);
  const { rows } = await world.request('sql', {
    query: 'SELECT entity, x, y FROM Position JOIN Citizen USING (entity)',
  });
  assert.deepEqual(
    new Map([...view.entities].map(([id, { Position }]) => [id, [Position.x, Position.y]])),
    new Map(rows.map((/** @type {number[]} */ [id, ...place]) => [id, place.map(Math.fround)])),
  );
  assert.equal(rows.length, 18);
  assert.equal(view.resources.Calendar.day, ctl('get', 'world').Calendar.day);
});

test('the client reads every kind of value', async (t) => {
  const { address, token } = await startWorld(t, 'village');
  const world = connect({ url: `${address}ws`, token: token('--admin') });
  t.after(() => world.close());
  await world.ready;
  const values = [
    0,
    200,
    6e4,
    4e9,
    2 ** 53 - 1,
    -1,
    -100,
    -3e4,
    -2e9,
    -(2 ** 40),
    0.1,
    null,
    'é'.repeat(20),
    '\ufeffmarked',
    'x'.repeat(300),
    'y'.repeat(7e4),
  ];
  const query = `SELECT ${values.map(() => '?')}, 9007199254740993, x'01ff'`;
  assert.deepEqual((await world.request('sql', { query, parameters: values })).rows, [
    [...values, 9007199254740993n, new Uint8Array([1, 255])],
  ]);
});

test('the client gives up when it is refused or revoked', async (t) => {
  const { address, ctl, token } = await startWorld(t, 'arena');
  await assert.rejects(connect({ url: `${address}ws`, name: 'guest' }).ready, /takes no guests/);
  const world = connect({ url: `${address}ws`, token: token('--player', 'ann') });
  await assert.rejects(world.subscribe({ components: ['Shot'] }).ready, /players can see/);
  await assert.rejects(world.call('Steer', { x: 'nan' }), /no direction/);
  const closed = new Promise((resolve) =>
    world.on('close', (error, final) => resolve([error.code, final])),
  );
  ctl('token', 'revoke', '--player', 'ann');
  assert.deepEqual(await closed, ['denied', true]);
});

test('the client follows its player to another world', async (t) => {
  /** @type {{zone: Awaited<ReturnType<typeof startWorld>>, socket: import('node:net').Socket}[]} */
  const bridges = [];
  for (const name of ['west', 'east']) {
    const zone = await startWorld(t, 'arena');
    const socket = createConnection(zone.socket).on('error', () => {});
    t.after(() => socket.destroy());
    socket.write(encode([2, 'join', [{ world: name }]]));
    bridges.push({ zone, socket });
  }
  for (const [i, { socket }] of bridges.entries())
    socket.pipe(createDecodeStream()).on('data', ([, , [{ data }]]) => {
      bridges[1 - i].socket.write(encode([2, 'deliver', [{ data }]]));
    });
  const [west, east] = bridges.map(({ zone }) => zone);
  const world = connect({ url: west.address, token: west.token('--player', 'ann') });
  t.after(() => world.close());
  const view = world.subscribe({ components: ['Pilot'] });
  const moved = new Promise((resolve) => world.on('moved', resolve));
  await until(() => view.entities.size);
  west.ctl('set', world.identity?.entity ?? 0, 'Pilot.kills=7');
  west.ctl('send', world.identity?.entity ?? 0, '--to', 'east');
  assert.equal(await moved, `${east.address.replace('http', 'ws')}ws`);
  await until(() => view.entities.get(world.identity?.entity ?? 0)?.Pilot.kills === 7);
  assert.equal(east.ctl('status').players, 1);
});
