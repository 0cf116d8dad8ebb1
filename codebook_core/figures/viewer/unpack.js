// Reads what page.py wrote.

export function toBytes(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** A list of columns, with NaN for what is missing. */
async function toColumns({ packed, rows, unit, missing }) {
  const stream = new Blob([toBytes(packed)]).stream();
  const inflated = stream.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const count = planes.length / 4;
  return Array.from({ length: count / rows }, (_, number) => {
    const column = new Float32Array(rows);
    let whole = 0;
    for (let row = 0; row < rows; row++) {
      let folded = 0;
      for (let plane = 0; plane < 4; plane++) {
        folded |= planes[plane * count + number * rows + row] << (8 * plane);
      }
      whole += (folded >>> 1) ^ -(folded & 1);
      column[row] = whole === missing ? Number.NaN : whole * unit;
    }
    return column;
  });
}

/** Unpacks, in place, all the numbers and spectrograms inside. */
export async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (value.packed) return toColumns(value);
  if (value.spectrogram) {
    value.image = new Image();
    value.image.src = value.spectrogram;
    await value.image.decode();
  }
  const inner = Object.keys(value).filter((key) => typeof value[key] === "object");
  await Promise.all(
    inner.map(async (key) => {
      value[key] = await unpack(value[key]);
    }),
  );
  return value;
}
