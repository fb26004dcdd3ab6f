// Building the page. Whatever comes from the world goes in as text nodes, never as markup.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {...(Node | string)} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.append(...children);
  return made;
}

/** Fits a canvas to its place, and returns its context, which counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas */
export function surface(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const size = {
    width: Math.round(width * devicePixelRatio),
    height: Math.round(height * devicePixelRatio),
  };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return { pen, width, height };
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let toastTimer;

export const dismiss = () => (byId('toast').hidden = true);

/** @param {Error} error */
export function complain(error) {
  Object.assign(byId('toast'), { textContent: error.message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(dismiss, 8000);
}

/** Runs `work` again and again while the page is seen. A failure waits for the next time.
 * @param {number} milliseconds @param {() => Promise<void>} work */
export async function every(milliseconds, work) {
  for (;;) {
    if (!document.hidden)
      await work().catch((error) => error.code === 'disconnected' || console.warn(error));
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

/** @param {number} nsec */
export const duration = (nsec) =>
  nsec < 1e6 ? `${(nsec / 1e3).toFixed(nsec < 1e4 ? 1 : 0)} µs` : `${(nsec / 1e6).toFixed(1)} ms`;

/** @param {string} unit */
export const shortName = (unit) => unit.replace(/\.service$/, '');

const PALETTE = [
  '#6cb6ff',
  '#f0a35e',
  '#7ed491',
  '#d48ce8',
  '#f2d264',
  '#63d3cf',
  '#ff8f9c',
  '#a9b4ff',
];
/** @param {number} number */
export const colour = (number) => PALETTE[number % PALETTE.length];
