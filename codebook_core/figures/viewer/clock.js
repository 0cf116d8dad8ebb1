// Times and rows. The cursor runs on the first input's clock.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Where a value lies among rising ones, as a fractional index. */
export function indexAt(rising, value) {
  let [low, high] = [0, rising.length - 1];
  if (value <= rising[low]) return low;
  if (value >= rising[high]) return high;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (rising[middle] <= value) low = middle;
    else high = middle;
  }
  return low + (value - rising[low]) / (rising[high] - rising[low]);
}

export function valueAt(column, index) {
  const row = Math.floor(index);
  return row === index
    ? column[row]
    : column[row] + (index - row) * (column[row + 1] - column[row]);
}

/** An input's clock, from matching moments. Beyond them, both clocks run at one speed. */
export function makeClock([first, second] = [[0], [0]]) {
  const across = (from, to) => (time) => {
    const index = indexAt(from, time);
    return time + valueAt(to, index) - valueAt(from, index);
  };
  return { toOwn: across(first, second), toShared: across(second, first) };
}

/** A track's fractional row at the cursor's time, and what to say of it. */
export function momentAt(input, shared) {
  const time = input.clock.toOwn(shared);
  const index = indexAt(input.time, time);
  const row = Math.round(index);
  const isNear = Math.abs(input.time[row] - time) <= input.longestStep / 2;
  const isOutside = !isNear && (time < input.time[0] || time > input.time.at(-1));
  const label = input.labels.find(({ start, end }) => start <= time && time < end);
  return {
    index: isNear ? index : row,
    isNear,
    known: (isNear || isOutside) && input.known[0][row] > 0,
    label: label?.caption ?? "",
    isLow: label?.isLow,
    detail: isOutside ? (row ? "ended" : "not begun") : `${time.toFixed(3)} s`,
  };
}
