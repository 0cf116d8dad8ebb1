// Tokens: a vowel chart, which shows the mouth of the vowel that is chosen.

import { add, addKey, byId, onKey, onPress, rem, setAttributes } from "./elements.js";
import { extremes, roundStep } from "./graphs.js";

export class Chart {
  constructor({ takes, colours }, heads) {
    Object.assign(this, { takes, colours, heads, root: byId("chart") });
    this.tokens = takes.flatMap(({ names, formants, known }, n) =>
      names.map((name, row) => {
        const [f1, f2] = formants.map((column) => column[row]);
        return { n, row, name, f1, f2, known: known[0][row] > 0 };
      }),
    );
    // A closed mouth has no formants, so only the arrows reach it.
    this.placed = this.tokens.filter(({ f1, f2 }) => f1 + f2 > 0);
    this.chosen = this.tokens[0];
  }

  start() {
    const { tokens, root } = this;
    const step = (by) =>
      this.#choose(tokens.at((tokens.indexOf(this.chosen) + by) % tokens.length));
    onPress("back", "ArrowLeft", () => step(-1));
    onPress("forward", "ArrowRight", () => step(1));
    onKey("ArrowUp", () => step(-1));
    onKey("ArrowDown", () => step(1));
    const chooseNearest = ({ clientX, clientY, buttons }) => {
      const { left, top } = root.getBoundingClientRect();
      const distance = ({ x, y }) => Math.hypot(left + x - clientX, top + y - clientY);
      if (!buttons || !this.placed.length) return;
      this.#choose(this.placed.reduce((a, b) => (distance(b) < distance(a) ? b : a)));
    };
    root.addEventListener("pointerdown", chooseNearest);
    root.addEventListener("pointermove", chooseNearest);
    this.takes.forEach((take, n) => {
      addKey(this.colours.inputs[n], `● ${take.name}`);
    });
    addKey("#666", "Choose a vowel to see its mouth. Pale: a guess");
    new ResizeObserver(() => this.#draw()).observe(root);
    this.#draw();
  }

  #draw() {
    const { root, placed } = this;
    const { width, height } = root.getBoundingClientRect();
    const em = rem();
    const [right, top] = [width - 3.6 * em, 3 * em];
    root.replaceChildren();
    const axes = add(root, "g", { "font-size": 0.8 * em, "aria-hidden": true });
    const scale = (name, from, to, drawTick) => {
      const [least, most] = extremes([placed.map((token) => token[name])]);
      const spare = 0.06 * (most - least) + 30;
      const [low, high] = [least - spare, most + spare];
      const toPixel = (hz) => from + ((hz - low) / (high - low)) * (to - from);
      const step = roundStep(high - low, Math.max(Math.abs(to - from) / (4 * em), 2));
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
    const size = (placed.length > 300 ? 0.8 : 1.3) * em;
    for (const token of placed) {
      const { n, row, name, known } = Object.assign(token, { x: toX(token.f2), y: toY(token.f1) });
      const look = { fill: this.colours.inputs[n], opacity: known ? 1 : 0.35, "font-size": size };
      const about = { x: token.x, y: token.y, id: `token-${n}-${row}`, role: "option" };
      add(root, "text", { ...about, ...look, ...centred }, name || "•");
    }
    const ring = { r: em, fill: "none", stroke: this.colours.contact, "stroke-width": 0.15 * em };
    this.rings = this.takes.map(() => add(root, "circle", ring));
    this.#choose(this.chosen);
  }

  /** The other input's token of the same row and label, or else the label's most central. */
  #partner({ row, name }, n) {
    const alike = this.tokens.filter((token) => token.n === n && token.name === name);
    const mean = (key) => alike.reduce((sum, token) => sum + (token[key] || 0), 0) / alike.length;
    const [f1, f2] = [mean("f1"), mean("f2")];
    const distance = (token) => Math.hypot(token.f1 / f1 - 1, token.f2 / f2 - 1);
    const same = alike.find((token) => token.row === row);
    return same ?? alike.sort((a, b) => distance(a) - distance(b))[0];
  }

  #choose(chosen) {
    this.chosen = chosen;
    byId("vowels").setAttribute("aria-activedescendant", `token-${chosen.n}-${chosen.row}`);
    const moments = this.rings.map((ring, n) => {
      const token = n === chosen.n ? chosen : this.#partner(chosen, n);
      const isPlaced = token?.x !== undefined;
      setAttributes(ring, isPlaced ? { cx: token.x, cy: token.y, opacity: 1 } : { opacity: 0 });
      if (!token) return null;
      const formants = isPlaced ? `, ${token.f1} and ${token.f2} Hz` : "";
      const detail = `row ${token.row + 1}${formants}`;
      return { index: token.row, known: token.known, label: token.name, detail };
    });
    this.heads.show(moments);
  }
}
