// Ticks, and the axes of a vowel chart.

import { add, rem } from "./elements.js";

/** A round step that cuts a range into no more than `count` parts. */
export function roundStep(range, count) {
  const power = 10 ** Math.floor(Math.log10(range / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power * count >= range * 0.999);
}

/** Empties an SVG and draws axes that hold these `ranges` in Hz. Returns each scale, to pixels. */
export function drawFormantAxes(root, ranges) {
  const { width, height } = root.getBoundingClientRect();
  const em = rem();
  const [right, top] = [width - 3.6 * em, 3 * em];
  root.replaceChildren();
  const axes = add(root, "g", { "font-size": 0.8 * em, "aria-hidden": true });
  const scale = (name, from, to, drawTick) => {
    const [least, most] = ranges[name];
    const spare = 0.06 * (most - least) + 30;
    const [low, high] = [least - spare, most + spare];
    const toPixel = (hz) => from + ((hz - low) / (high - low)) * (to - from);
    const room = (name === "f1" ? 2 : 4) * em; // for each tick's number
    const step = roundStep(high - low, Math.max(Math.abs(to - from) / room, 2));
    for (let hz = Math.ceil(low / step) * step; hz < high; hz += step) drawTick(toPixel(hz), hz);
    return toPixel;
  };
  const centred = { "text-anchor": "middle", "dominant-baseline": "central" };
  const toX = scale("f2", right, 0, (x, hz) => {
    add(axes, "path", { d: `M${x} ${top}V${height}`, stroke: "#e4e4e4" });
    if (x > 1.2 * em) add(axes, "text", { x, y: top - 0.7 * em, ...centred }, hz);
  });
  const toY = scale("f1", top, height, (y, hz) => {
    add(axes, "path", { d: `M0 ${y}H${right}`, stroke: "#e4e4e4" });
    if (y < height - em) add(axes, "text", { x: right + 1.2 * em, y, ...centred }, hz);
  });
  add(axes, "text", { x: right / 2, y: 0.8 * em, ...centred }, "F2 (Hz)");
  const turned = `translate(${width - 0.6 * em} ${(top + height) / 2}) rotate(90)`;
  add(axes, "text", { transform: turned, ...centred }, "F1 (Hz)");
  return { toX, toY };
}
