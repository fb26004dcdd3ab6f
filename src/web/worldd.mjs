// A client of worldd's gateway, for browsers and Node. It keeps copies of what it has subscribed to,
// and reconnects. worldd-gateway(8) is the guide.
import { decode } from './msgpack.mjs';

/** @typedef {Record<string, Record<string, any>>} Entity Component to field to value. */
/** @typedef {{role: 'player' | 'admin', name: string | null, entity: number | null}} Identity */
/**
 * @typedef {object} Options
 * @property {string} [url] Such as ws://127.0.0.1:7070/ws. In a page, its own gateway's.
 * @property {string} [token]
 * @property {string} [name] With `secret`, for a service to judge in place of a token.
 * @property {string} [secret]
 */

const [REQUEST, RESPONSE, NOTIFICATION] = [0, 1, 2];
const MOVED = 4004;
/** The error's code for each way in which the gateway closes for good. @type {Record<number, string>} */
const ENDINGS = { 4001: 'denied', 4002: 'replaced', [MOVED]: 'moved' };
const [FIRST_DELAY, LONGEST_DELAY] = [100, 5000];

export class WorldError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

class Emitter {
  /** @type {Map<string, ((...details: any[]) => void)[]>} */
  #listeners;

  /** @param {string[]} names */
  constructor(names) {
    this.#listeners = new Map(names.map((name) => [name, []]));
  }

  /** @param {string} name @param {(...details: any[]) => void} listener */
  on(name, listener) {
    const before = this.#listeners.get(name);
    if (!before)
      throw new TypeError(`"${name}" is not one of ${[...this.#listeners.keys()].join(', ')}`);
    this.#listeners.set(name, [...before, listener]);
    return this;
  }

  /** A listener that throws leaves the copy and the others alone.
   * @param {string} name @param {...any} details */
  tell(name, ...details) {
    for (const listener of this.#listeners.get(name) ?? [])
      queueMicrotask(() => listener(...details));
  }
}

/** A copy of part of the world. */
export class View extends Emitter {
  /** @type {Map<number, Entity>} */
  entities = new Map();
  /** @type {Entity} */
  resources = {};
  tick = 0;
  /** @type {{name: string, fields: string[]}[]} */
  #layout = [];

  /** @param {object} filter @param {() => void} close */
  constructor(filter, close) {
    super(['update', 'enter', 'leave', 'error']);
    this.filter = filter;
    this.close = close;
    /** Settles once the copy is first whole. @type {Promise<View>} */
    this.ready = new Promise((resolve, reject) => this.on('update', resolve).on('error', reject));
    this.ready.catch(() => {});
  }

  /** @param {number} id */
  #remove(id) {
    if (id === 0) this.resources = {};
    else this.tell('leave', id, this.entities.get(id));
    this.entities.delete(id);
  }

  /** @param {any[]} row @param {Entity} entity */
  #fill(row, entity) {
    for (let i = 1; i < row.length; i += 2) {
      const { name, fields } = this.#layout[row[i]];
      if (row[i + 1] === null) {
        delete entity[name];
        continue;
      }
      entity[name] = {};
      for (let f = 0; f < fields.length; f++) entity[name][fields[f]] = row[i + 1][f];
    }
    return entity;
  }

  /** @param {any} update */
  apply(update) {
    if (update.layout) for (const id of [0, ...this.entities.keys()]) this.#remove(id);
    this.#layout = update.layout ?? this.#layout;
    this.tick = update.tick;
    for (const id of update.leave) this.#remove(id);
    for (const row of update.enter) {
      const entity = this.#fill(row, row[0] ? {} : this.resources);
      if (row[0]) this.entities.set(row[0], entity);
      if (row[0]) this.tell('enter', row[0], entity);
    }
    for (const row of update.change) this.#fill(row, this.entities.get(row[0]) ?? this.resources);
    if (!update.more) this.tell('update', this);
  }
}

/** A connection. */
export class World extends Emitter {
  /** Who it is logged in as, or null while it is not. @type {Identity | null} */
  identity = null;
  #options;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: WorldError) => void}>} */
  #requests = new Map();
  /** Each view's subscription on this socket, or 0. @type {Map<View, number>} */
  #views = new Map();
  #lastId = 0;
  #delay = FIRST_DELAY;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #over = false;

  /** @param {Options} options */
  constructor(options) {
    super(['open', 'close', 'event', 'moved']);
    this.#options = { ...options, url: options.url ?? new URL('ws', import.meta.url).href };
    if (!/^(http|ws)s?:/.test(`${this.#options.url}`))
      throw new TypeError('give connect a url, such as ws://127.0.0.1:7070/ws');
    /** Settles once it has first logged in, or been refused. @type {Promise<Identity>} */
    this.ready = new Promise((resolve, reject) =>
      this.on('open', resolve).on('close', (error, final) => final && reject(error)),
    );
    this.ready.catch(() => {});
    this.#open();
  }

  #open() {
    const url = new URL(String(this.#options.url).replace(/^http/, 'ws'));
    if (url.pathname === '/') url.pathname = '/ws';
    url.searchParams.set('format', 'msgpack');
    const socket = (this.#socket = new WebSocket(url));
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => this.#logIn();
    socket.onmessage = ({ data }) => this.#receive(decode(data));
    let cause = '';
    socket.onerror = (/** @type {any} */ { message }) => (cause = message);
    socket.onclose = ({ code, reason }) => {
      const follows = code === MOVED && reason !== '';
      if (follows) {
        [this.#options.url, this.#delay] = [reason, 0];
        this.tell('moved', reason);
      }
      const otherwise =
        code === MOVED ? 'the player is in another world' : 'the connection was lost';
      this.#lose(
        new WorldError(ENDINGS[code] ?? 'disconnected', reason || cause || otherwise),
        code in ENDINGS && !follows,
      );
    };
  }

  #logIn() {
    const { token, name, secret } = this.#options;
    this.#ask(
      'login',
      { token, name, secret },
      {
        resolve: (identity) => {
          this.identity = identity;
          this.#delay = FIRST_DELAY;
          for (const view of this.#views.keys()) this.#subscribe(view);
          this.tell('open', identity);
        },
        reject: (error) => this.#lose(error, error.code === 'denied'),
      },
    );
  }

  /** @param {WorldError} error */
  #tellOfClose(error) {
    this.tell('close', error, this.#over);
    if (this.#over) for (const view of this.#views.keys()) view.tell('error', error);
  }

  /** @param {WorldError} error @param {boolean} final */
  #lose(error, final) {
    const socket = this.#socket;
    if (!socket) return;
    this.#socket = undefined;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    this.identity = null;
    this.#over ||= final;
    for (const view of this.#views.keys()) this.#views.set(view, 0);
    for (const request of this.#requests.values()) request.reject(error);
    this.#requests.clear();
    this.#tellOfClose(error);
    if (!this.#over)
      this.#timer = setTimeout(() => this.#open(), this.#delay * (0.5 + Math.random()));
    this.#delay = Math.min(2 * this.#delay || FIRST_DELAY, LONGEST_DELAY);
  }

  /** @param {any[]} message */
  #receive(message) {
    if (message[0] === RESPONSE) {
      const [, id, error, result] = message;
      const request = this.#requests.get(id);
      this.#requests.delete(id);
      if (error) request?.reject(new WorldError(error.code, error.message));
      else request?.resolve(result);
      return;
    }
    const [, method, [details]] = message;
    if (method === 'event') this.tell('event', details);
    for (const [view, id] of this.#views) {
      if (id !== details.subscription) continue;
      if (method === 'update') view.apply(details);
      else this.#fail(view, new WorldError('failed', details.reason));
    }
  }

  /** @param {View} view @param {WorldError} error */
  #fail(view, error) {
    this.#views.delete(view);
    view.tell('error', error);
  }

  /** @param {any[]} message */
  #send(message) {
    this.#socket?.send(
      JSON.stringify(message, (_, value) => (typeof value === 'bigint' ? `${value}` : value)),
    );
  }

  /** Not a promise, so that an answer is acted on before the message that follows it.
   * @param {string} method @param {object} parameters
   * @param {{resolve: (result: any) => void, reject: (error: WorldError) => void}} request */
  #ask(method, parameters, request) {
    this.#requests.set(++this.#lastId, request);
    this.#send([REQUEST, this.#lastId, method, [parameters]]);
  }

  /** Asks again for as long as the rate limit is in the way, and the socket is the same.
   * @param {string} method @param {object} parameters
   * @param {{resolve: (result: any) => void, reject: (error: WorldError) => void}} request */
  #insist(method, parameters, { resolve, reject }) {
    const socket = this.#socket;
    const again = () =>
      socket === this.#socket && this.#insist(method, parameters, { resolve, reject });
    this.#ask(method, parameters, {
      resolve,
      reject: (error) =>
        error.code === 'rate-limited' ? setTimeout(again, FIRST_DELAY) : reject(error),
    });
  }

  /** @param {number} subscription */
  #unsubscribe(subscription) {
    this.#insist('unsubscribe', { subscription }, { resolve() {}, reject() {} });
  }

  /** @param {View} view */
  #subscribe(view) {
    this.#insist('subscribe', view.filter, {
      resolve: ({ subscription }) => {
        if (this.#views.has(view)) this.#views.set(view, subscription);
        else this.#unsubscribe(subscription);
      },
      reject: (error) => this.identity && this.#fail(view, error),
    });
  }

  /** Calls a method of worldd-rpc(7). It is not sent again if the connection is lost.
   * @param {string} method @param {object} [parameters] @returns {Promise<any>} */
  request(method, parameters = {}) {
    return new Promise((resolve, reject) => {
      if (this.identity) this.#ask(method, parameters, { resolve, reject });
      else reject(new WorldError('disconnected', 'not connected'));
    });
  }

  /** Sends an event, and gives its handler's reply once that is saved.
   * @param {string} event @param {object} [fields] @returns {Promise<any>} */
  async call(event, fields = {}) {
    return (await this.request('call', { event, fields })).reply;
  }

  /** Sends an event if it is connected, and waits for nothing.
   * @param {string} event @param {object} [fields] */
  emit(event, fields = {}) {
    if (this.identity) this.#send([NOTIFICATION, 'emit', [{ event, fields }]]);
  }

  /** @param {object} [filter] The parameters of the method `subscribe`. */
  subscribe(filter = {}) {
    const view = new View(filter, () => {
      const subscription = this.#views.get(view);
      if (subscription) this.#unsubscribe(subscription);
      this.#views.delete(view);
    });
    this.#views.set(view, 0);
    if (this.identity) this.#subscribe(view);
    return view;
  }

  close() {
    if (this.#over) return;
    this.#over = true;
    clearTimeout(this.#timer);
    const error = new WorldError('disconnected', 'closed');
    if (this.#socket) this.#lose(error, true);
    else this.#tellOfClose(error);
  }
}

/** @param {Options} options */
export function connect(options) {
  return new World(options);
}
