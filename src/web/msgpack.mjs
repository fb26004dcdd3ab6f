// Reads the msgpack that worldd writes.

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

/**
 * Integers that a number cannot hold exactly come as bigints.
 * @param {ArrayBuffer} buffer
 * @returns {any}
 */
export function decode(buffer) {
  const data = new DataView(buffer);
  let at = 0;

  /** @param {number} size */
  const take = (size) => (at += size) - size;
  /** @param {number} power The count has 2 ** power bytes. */
  const count = (power) =>
    power === 0
      ? data.getUint8(take(1))
      : power === 1
        ? data.getUint16(take(2))
        : data.getUint32(take(4));
  /** @param {number} size */
  const bytes = (size) => new Uint8Array(buffer, take(size), size);
  /** @param {bigint} big */
  const narrow = (big) => (Number.isSafeInteger(Number(big)) ? Number(big) : big);
  /** @param {number} length @returns {any[]} */
  function array(length) {
    const items = [];
    while (items.length < length) items.push(value());
    return items;
  }
  /** @param {number} length */
  const map = (length) => Object.fromEntries(Array.from({ length }, () => array(2)));

  /** @returns {any} */
  function value() {
    const type = data.getUint8(at++);
    if (type < 0x80) return type;
    if (type < 0x90) return map(type - 0x80);
    if (type < 0xa0) return array(type - 0x90);
    if (type < 0xc0) return utf8.decode(bytes(type - 0xa0));
    if (type === 0xc0) return null;
    if (type <= 0xc3) return type === 0xc3;
    if (type <= 0xc6) return bytes(count(type - 0xc4));
    if (type === 0xca) return data.getFloat32(take(4));
    if (type === 0xcb) return data.getFloat64(take(8));
    if (type >= 0xcc && type <= 0xce) return count(type - 0xcc);
    if (type === 0xcf) return narrow(data.getBigUint64(take(8)));
    if (type === 0xd0) return data.getInt8(take(1));
    if (type === 0xd1) return data.getInt16(take(2));
    if (type === 0xd2) return data.getInt32(take(4));
    if (type === 0xd3) return narrow(data.getBigInt64(take(8)));
    if (type >= 0xd9 && type <= 0xdb) return utf8.decode(bytes(count(type - 0xd9)));
    if (type === 0xdc || type === 0xdd) return array(count(type - 0xdb));
    if (type === 0xde || type === 0xdf) return map(count(type - 0xdd));
    if (type >= 0xe0) return type - 0x100;
    throw new TypeError(`unexpected msgpack type ${type}`);
  }
  return value();
}
