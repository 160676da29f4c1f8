// The viewer's data: tables of numbers, planes of pixels, and a cache.

import { request } from "../api.js";

const WORDS = { "": NaN, true: 1, false: 0 };
const TYPES = { u1: Uint8Array, i1: Int8Array, u2: Uint16Array, i2: Int16Array, f4: Float32Array };

/** Columns by name, and `length`. An analysis's tables quote nothing. One that is absent has no rows. */
export async function table(job, name, signal) {
  const path = job.links.files[`${name}.csv`];
  const lines = path ? (await (await request(path, { signal })).text()).trimEnd().split("\n") : [""];
  const names = lines.shift().split(",");
  const columns = names.map(() => new Float32Array(lines.length));
  lines.forEach((line, row) => line.split(",").forEach((text, n) => (columns[n][row] = WORDS[text] ?? Number(text))));
  return { ...Object.fromEntries(names.map((each, n) => [each, columns[n]])), length: lines.length };
}

export function rowsWhere(rows, wanted) {
  const found = [];
  for (let row = 0; row < rows.length; row++) if (wanted(row)) found.push(row);
  return found;
}

/** A CYX array in NumPy's format 1.0. */
export function planesOf(buffer) {
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const header = new TextDecoder().decode(buffer.slice(10, start));
  const [count, height, width] = header
    .match(/\((.*)\)/)[1]
    .split(",")
    .map(Number);
  const values = new TYPES[header.match(/'descr': '.(\w+)'/)[1]](buffer, start);
  const size = height * width;
  return {
    height,
    width,
    channels: Array.from({ length: count }, (_, c) => values.subarray(c * size, (c + 1) * size)),
  };
}

/** `load`, remembering its `most` latest answers. A failure is not remembered. */
export function cached(load, most) {
  const held = new Map();
  return (key) => {
    const answer =
      held.get(key) ??
      load(key).catch((error) => {
        held.delete(key);
        return Promise.reject(error);
      });
    held.delete(key);
    held.set(key, answer);
    if (held.size > most) held.delete(held.keys().next().value);
    return answer;
  };
}
