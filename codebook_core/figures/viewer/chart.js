// Tokens: a vowel chart, which shows the mouth of the vowel that is chosen.

import { drawFormantAxes } from "./axes.js";
import { onChoice, onKey, onPress } from "./controls.js";
import { add, addKey, byId, GREY, rem, setAttributes } from "./elements.js";
import { extremes } from "./graphs.js";

// Each is dark enough for text on white. Neighbours in the list differ most.
const VOWEL_COLOURS =
  "#0060c0 #c43c00 #007a3d #a0209a #806600 #007a8a #c2185b #3d2b9e #5d4037 #4f7a00 #222222 #8a1c1c";
const RING = "#b84a00";
const MOST_NAMED = 60; // tokens; of more, each vowel is named once, at its mean

const mean = (tokens, key) => tokens.reduce((sum, x) => sum + (x[key] || 0), 0) / tokens.length;
const distinct = (tokens, key) => [...new Map(tokens.map((x) => [x[key], x])).values()];
// A closed mouth has no formants, so only the arrows reach it.
const placed = (tokens) => tokens.filter(({ f1, f2 }) => f1 + f2 > 0);

export class Chart {
  constructor({ inputs }, heads) {
    Object.assign(this, { inputs, heads, root: byId("chart") });
    this.tokens = inputs.flatMap(({ names, keys, speakers, formants, ranks, known }, n) =>
      names.map((name, row) => {
        const [f1, f2, rank, isKnown] = [...formants, ...ranks, ...known].map((x) => x[row]);
        const speaker = speakers[row];
        const who = [inputs.length > 1 && inputs[n].name, speaker].filter(Boolean).join(": ");
        return { n, row, name, key: keys[row], speaker, who, f1, f2, rank, known: isKnown > 0 };
      }),
    );
    this.vowels = distinct(this.tokens, "key");
    this.speakers = distinct(this.tokens, "who");
    const palette = VOWEL_COLOURS.split(" ");
    this.colours = new Map(this.vowels.map(({ key }, n) => [key, palette[n % palette.length]]));
    [this.shown, this.chosen] = [this.tokens, this.tokens[0]];
  }

  start() {
    const { root, inputs, tokens } = this;
    const step = (by) => () => {
      const { shown } = this;
      if (shown.length) this.#choose(shown.at((shown.indexOf(this.chosen) + by) % shown.length));
    };
    onPress("back", "ArrowLeft", step(-1), "The token before, or after", "← →");
    onPress("forward", "ArrowRight", step(1));
    onKey("ArrowUp", step(-1));
    onKey("ArrowDown", step(1));
    for (const { who } of this.speakers) add(byId("speaker"), "option", {}, who || "unnamed");
    for (const { name } of this.vowels) add(byId("vowel"), "option", {}, name || "unnamed");
    for (const id of ["speaker", "vowel"]) {
      byId(id).hidden = byId(id).length < 3;
      if (!byId(id).hidden) onChoice(id, id[0], () => this.#filter(), `One ${id} at a time`);
    }
    const chooseNearest = ({ clientX, clientY, buttons, type }) => {
      const { left, top } = root.getBoundingClientRect();
      const distance = ({ x, y }) => Math.hypot(left + x - clientX, top + y - clientY);
      const near = placed(this.shown);
      if (!buttons || !near.length) return;
      const nearest = near.reduce((a, b) => (distance(b) < distance(a) ? b : a));
      // Tokens in one place, as alternatives are, take turns.
      const pile = near.filter(({ x, y }) => x === nearest.x && y === nearest.y);
      const turn = pile.indexOf(this.chosen) + 1;
      if (type === "pointerdown" || !turn) this.#choose(pile[turn % pile.length]);
    };
    root.addEventListener("pointerdown", chooseNearest);
    root.addEventListener("pointermove", chooseNearest);
    if (inputs.length > 1) addKey(GREY, `● ${inputs[0].name} \u2003 ◆ ${inputs[1].name}`);
    if (tokens.some(({ rank }) => rank > 1)) {
      addKey(GREY, "◌ an alternative mouth for the same sound: choose it again");
    }
    addKey(RING, "◯ the chosen vowel, whose mouth is shown");
    if (tokens.some(({ known }) => !known)) addKey(GREY, "pale: a guess");
    new ResizeObserver(() => this.#draw()).observe(root);
    this.#draw();
  }

  #filter() {
    const speaker = this.speakers[byId("speaker").selectedIndex - 1];
    const vowel = this.vowels[byId("vowel").selectedIndex - 1];
    this.shown = this.tokens.filter(
      ({ who, key }) => who === (speaker?.who ?? who) && key === (vowel?.key ?? key),
    );
    if (!this.shown.includes(this.chosen)) this.chosen = this.shown[0];
    this.#draw();
  }

  #draw() {
    const { root } = this;
    const em = rem();
    const range = (name) => extremes([placed(this.tokens).map((token) => token[name])]);
    const { toX, toY } = drawFormantAxes(root, { f1: range("f1"), f2: range("f2") });
    for (const token of placed(this.tokens)) [token.x, token.y] = [toX(token.f2), toY(token.f1)];
    this.#drawTokens(placed(this.shown), em);
    const ring = { r: 0.9 * em, fill: "none", stroke: RING, "stroke-width": 0.15 * em };
    this.rings = this.inputs.map(() => add(root, "circle", ring));
    this.#choose(this.chosen);
  }

  #drawTokens(tokens, em) {
    const isFew = tokens.length <= MOST_NAMED;
    const size = (isFew ? 0.3 : 0.17) * Math.min(em, this.root.clientWidth / 36);
    for (const { n, row, x, y, name, key, rank, known } of tokens) {
      const [colour, r] = [this.colours.get(key), size * rank * (n ? 1.4 : 1)];
      const circle = `M${x - r} ${y}a${r} ${r} 0 0 0 ${2 * r} 0a${r} ${r} 0 0 0 ${-2 * r} 0`;
      add(this.root, "path", {
        d: n ? `M${x - r} ${y}l${r} ${r} ${r} ${-r} ${-r} ${-r}z` : circle,
        ...(rank > 1 ? { fill: "none", stroke: colour, "stroke-dasharray": 2 } : { fill: colour }),
        opacity: known ? 0.75 : 0.25,
        id: `token-${n}-${row}`,
        role: "option",
        "aria-label": name,
      });
    }
    const best = tokens.filter(({ rank }) => rank === 1);
    const middles = distinct(best, "key").map((token) => {
      const alike = best.filter(({ key }) => key === token.key);
      return { ...token, x: mean(alike, "x"), y: mean(alike, "y") + 0.5 * em };
    });
    const look = {
      stroke: "white",
      "stroke-width": 0.5 * em,
      "paint-order": "stroke",
      "stroke-linejoin": "round",
    };
    const font = { "font-size": (isFew ? 1.2 : 1.6) * em, "text-anchor": "middle" };
    const names = add(this.root, "g", { ...look, ...font, "aria-hidden": true });
    for (const { x, y, name, key } of isFew ? best : middles) {
      add(names, "text", { x, y: isFew ? y - 1.1 * em : y, fill: this.colours.get(key) }, name);
    }
  }

  /** The other input's token of the same row and label, or else the label's most central. */
  #partner({ row, key }, n) {
    const alike = this.tokens.filter((token) => token.n === n && token.key === key);
    const [f1, f2] = [mean(alike, "f1"), mean(alike, "f2")];
    const distance = (token) => Math.hypot(token.f1 / f1 - 1, token.f2 / f2 - 1);
    const same = alike.find((token) => token.row === row && token.rank === this.chosen.rank);
    return same ?? alike.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** There is none if the filters leave none. */
  #choose(chosen) {
    this.chosen = chosen;
    const id = chosen ? `token-${chosen.n}-${chosen.row}` : "";
    byId("vowels").setAttribute("aria-activedescendant", id);
    const moments = this.rings.map((ring, n) => {
      const token = !chosen || n === chosen.n ? chosen : this.#partner(chosen, n);
      const isPlaced = token?.x !== undefined;
      setAttributes(ring, isPlaced ? { cx: token.x, cy: token.y, opacity: 1 } : { opacity: 0 });
      if (!token) return null;
      const { row, known, name, speaker, rank, f1, f2 } = token;
      const label = [name, speaker && `speaker ${speaker}`, rank > 1 && `alternative ${rank - 1}`];
      const detail = `row ${row + 1}${isPlaced ? `, ${f1} and ${f2} Hz` : ""}`;
      return { index: row, known, label: label.filter(Boolean).join(" · "), detail };
    });
    this.heads.show(moments);
  }
}
