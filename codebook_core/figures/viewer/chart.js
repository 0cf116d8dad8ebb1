// Tokens: a vowel chart, which shows the mouth of the vowel that is chosen.

import { drawFormantAxes } from "./axes.js";
import { onChoice, onKey, onPress } from "./controls.js";
import { add, addKey, byId, GREY, rem, setAttributes, textWidth } from "./elements.js";
import { SLOP } from "./gestures.js";
import { extremes } from "./graphs.js";

// Each is dark enough for text on white. Neighbours in the list differ most.
const VOWEL_COLOURS =
  "#0060c0 #c43c00 #007a3d #a0209a #806600 #007a8a #c2185b #3d2b9e #5d4037 #4f7a00 #222222 #8a1c1c";
const RING = "#b84a00";
const MOST_NAMED = 60; // tokens; of more, each vowel is named once, at its mean
// Where a letter is tried, in its own widths and heights from its token: above, beside, and below.
const PLACES = [1, 2].flatMap((far) =>
  [-90, 0, 180, 90, -45, -135, 45, 135].map((degrees) =>
    [Math.cos, Math.sin].map((side) => far * side((degrees * Math.PI) / 180)),
  ),
);

const mean = (tokens, key) => tokens.reduce((sum, x) => sum + (x[key] || 0), 0) / tokens.length;
const distinct = (tokens, key) => [...new Map(tokens.map((x) => [x[key], x])).values()];
// A closed mouth has no formants, so only the arrows reach it.
const placed = (tokens) => tokens.filter(({ f1, f2 }) => f1 + f2 > 0);

/** Of two boxes, each with its middle. A point is a box of no size. */
const overlap = (a, b) =>
  2 * Math.abs(a.x - b.x) < (a.width ?? 0) + (b.width ?? 0) &&
  2 * Math.abs(a.y - b.y) < (a.height ?? 0) + (b.height ?? 0);

/** The token that is nearest the mean of them all. */
function mostCentral(tokens) {
  const [f1, f2] = [mean(tokens, "f1"), mean(tokens, "f2")];
  const distance = (token) => Math.hypot(token.f1 / f1 - 1, token.f2 / f2 - 1);
  return tokens.toSorted((a, b) => distance(a) - distance(b))[0];
}

/** A box for each name that has room: never on another, and if possible on no dot. */
function placeLetters(names, dots, size, chart) {
  const letters = [];
  for (const { token, x, y } of names) {
    const [width, height] = [(textWidth(token.name) + 0.2) * size, size];
    const free = [...(dots.length ? [] : [[0, 0]]), ...PLACES]
      .map(([across, down]) => ({
        x: x + across * (width / 2 + 0.35 * size),
        y: y + down * 0.9 * size,
        width,
        height,
        token,
      }))
      .filter((box) => overlap(box, chart) && !letters.some((other) => overlap(box, other)));
    const box = free.find((one) => !dots.some((dot) => overlap(one, dot))) ?? free[0];
    // One letter serves for tokens of a vowel that lie together.
    const near = { x, y, width: 2 * size, height: 2 * size };
    const isNamed = letters.some((one) => one.token.key === token.key && overlap(near, one.token));
    if (box && token.name && !isNamed) letters.push(box);
  }
  return letters;
}

export class Chart {
  constructor({ inputs }, heads) {
    Object.assign(this, { inputs, heads, root: byId("chart") });
    this.tokens = inputs.flatMap(({ names, keys, speakers, ranks, known, ...formants }, n) =>
      names.map((name, row) => {
        const at = (columns) => columns.map((column) => column[row]);
        const kind =
          at(formants.observed)[0] + at(formants.observed)[1] > 0 ? "observed" : "estimated";
        const [[f1, f2], [rank], [isKnown]] = [formants[kind], ranks, known].map(at);
        const speaker = speakers[row];
        const who = [inputs.length > 1 && inputs[n].name, speaker].filter(Boolean).join(": ");
        const about = { n, row, name, key: keys[row], speaker, who, rank, known: isKnown > 0 };
        return { ...about, kind, f1, f2 };
      }),
    );
    this.vowels = distinct(this.tokens, "key");
    this.speakers = distinct(this.tokens, "who");
    const palette = VOWEL_COLOURS.split(" ");
    this.colours = new Map(this.vowels.map(({ key }, n) => [key, palette[n % palette.length]]));
    [this.chosen, this.lastVowel] = [this.tokens[0], this.tokens[0].key];
  }

  start() {
    const { root, inputs, tokens } = this;
    const step = (by) => () => {
      const { shown } = this;
      if (shown.length) this.#choose(shown.at((shown.indexOf(this.chosen) + by) % shown.length));
    };
    byId("back").hidden = byId("forward").hidden = tokens.length < 2;
    if (tokens.length > 1) {
      onPress("back", "ArrowLeft", step(-1), "The token before, or after", "← →");
      onPress("forward", "ArrowRight", step(1));
      onKey("ArrowUp", step(-1));
      onKey("ArrowDown", step(1));
    }
    for (const { who } of this.speakers) add(byId("speaker"), "option", {}, who || "unnamed");
    for (const { name } of this.vowels) add(byId("vowel"), "option", {}, name || "unnamed");
    for (const id of ["speaker", "vowel"]) {
      byId(id).hidden = byId(id).length < 3;
      if (!byId(id).hidden) onChoice(id, id[0], () => this.#filter(), `One ${id} at a time`);
    }
    root.addEventListener("pointerdown", (event) => this.#point(event));
    root.addEventListener("pointermove", (event) => event.buttons && this.#point(event));
    if (inputs.length > 1) addKey(GREY, `● ${inputs[0].name} \u2003 ◆ ${inputs[1].name}`);
    if (tokens.some(({ rank }) => rank > 1)) {
      addKey(GREY, "◌ an alternative mouth for the same sound: choose it again");
    }
    addKey(RING, "◯ the chosen vowel, whose mouth is shown");
    if (tokens.some(({ known }) => !known)) addKey(GREY, "pale: a guess");
    new ResizeObserver(() => this.#draw()).observe(root);
    this.#filter();
  }

  /** Chooses the token of the letter that is under the pointer, or else the nearest. */
  #point({ clientX, clientY, type }) {
    const { left, top } = this.root.getBoundingClientRect();
    const at = { x: clientX - left, y: clientY - top };
    if (type === "pointerdown") this.pressed = at;
    else if (Math.hypot(at.x - this.pressed?.x, at.y - this.pressed?.y) <= SLOP) return;
    const dots = placed(this.shown);
    if (!dots.length) return;
    const distance = (mark) => (overlap(mark, at) ? -1 : Math.hypot(mark.x - at.x, mark.y - at.y));
    const mark = [...dots, ...this.letters].reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const nearest = mark.token ?? mark;
    // Tokens in one place, as alternatives are, take turns. A letter has only its own vowel's.
    const pile = dots.filter(
      ({ x, y, key }) => x === nearest.x && y === nearest.y && (!mark.token || key === nearest.key),
    );
    const turn = pile.indexOf(this.chosen) + 1;
    if (type === "pointerdown" || !turn) this.#choose(pile[turn % pile.length]);
  }

  /** Another speaker is shown saying the same vowel. */
  #filter() {
    const speaker = this.speakers[byId("speaker").selectedIndex - 1];
    const vowel = this.vowels[byId("vowel").selectedIndex - 1];
    this.lastVowel = vowel?.key ?? this.lastVowel;
    this.framed = this.tokens.filter(({ who }) => who === (speaker?.who ?? who));
    this.shown = this.framed.filter(({ key }) => key === (vowel?.key ?? key));
    if (!this.shown.includes(this.chosen)) {
      const same = this.shown.filter(({ key, rank }) => key === this.lastVowel && rank === 1);
      this.chosen = mostCentral(same) ?? this.shown[0];
    }
    this.#draw();
  }

  #draw() {
    const { root } = this;
    const [em, framed] = [rem(), placed(this.framed)];
    const range = (name) => extremes([framed.map((token) => token[name])]);
    const { toX, toY } = drawFormantAxes(root, { f1: range("f1"), f2: range("f2") });
    for (const token of this.tokens) token.x = token.y = undefined;
    for (const token of framed) [token.x, token.y] = [toX(token.f2), toY(token.f1)];
    this.#drawTokens(placed(this.shown), em);
    this.#drawLetters(placed(this.shown), em);
    const ring = { r: 0.55 * em, fill: "none", stroke: RING, "stroke-width": 0.15 * em };
    this.rings = this.inputs.map(() => add(root, "circle", ring));
    this.#show();
  }

  #drawTokens(tokens, em) {
    const size =
      (tokens.length <= MOST_NAMED ? 0.3 : 0.17) * Math.min(em, this.root.clientWidth / 36);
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
  }

  #drawLetters(tokens, em) {
    const isFew = tokens.length <= MOST_NAMED;
    const best = tokens.filter(({ rank }) => rank === 1);
    const middles = distinct(best, "key").map(({ key }) => {
      const alike = best.filter((token) => token.key === key);
      return { token: mostCentral(alike), x: mean(alike, "x"), y: mean(alike, "y") };
    });
    const names = isFew ? best.map((token) => ({ token, x: token.x, y: token.y })) : middles;
    const dots = isFew ? tokens.map(({ x, y }) => ({ x, y, width: em / 2, height: em / 2 })) : [];
    const { width, height } = this.root.getBoundingClientRect();
    const size = (isFew ? 1.2 : 1.6) * em;
    const chart = {
      x: width / 2,
      y: height / 2,
      width: width - 2 * size,
      height: height - 2 * size,
    };
    this.letters = placeLetters(names, dots, size, chart);
    const look = {
      stroke: "white",
      "stroke-width": 0.25 * size,
      "paint-order": "stroke",
      "stroke-linejoin": "round",
    };
    const font = { "font-size": size, "text-anchor": "middle" };
    const group = add(this.root, "g", { ...look, ...font, "aria-hidden": true });
    for (const { x, y, token } of this.letters) {
      add(group, "text", { x, y: y + 0.3 * size, fill: this.colours.get(token.key) }, token.name);
    }
  }

  /** The other input's token of the same row and label, or else the label's most central. */
  #partner({ row, key }, n) {
    const alike = this.tokens.filter((token) => token.n === n && token.key === key);
    const same = alike.find((token) => token.row === row && token.rank === this.chosen.rank);
    return same ?? mostCentral(alike);
  }

  #choose(token) {
    [this.chosen, this.lastVowel] = [token, token.key];
    this.#show();
  }

  /** No token is chosen if the filters leave none. */
  #show() {
    const { chosen } = this;
    const id = chosen ? `token-${chosen.n}-${chosen.row}` : "";
    byId("vowels").setAttribute("aria-activedescendant", id);
    const moments = this.rings.map((ring, n) => {
      const token = !chosen || n === chosen.n ? chosen : this.#partner(chosen, n);
      const isPlaced = token?.x !== undefined;
      setAttributes(ring, isPlaced ? { cx: token.x, cy: token.y, opacity: 1 } : { opacity: 0 });
      if (!token) return null;
      const { row, known, name, speaker, rank, kind, f1, f2 } = token;
      const label = [name, speaker && `speaker ${speaker}`, rank > 1 && `alternative ${rank - 1}`];
      const place = `row ${row + 1}`;
      const detail = f1 + f2 > 0 ? `${place}, ${kind} F1 ${f1} · F2 ${f2} Hz` : place;
      return { index: row, known, label: label.filter(Boolean).join(" · "), place, detail };
    });
    this.heads.show(moments);
  }
}
