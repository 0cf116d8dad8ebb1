// The spectrograms and channels, drawn on one canvas whenever the view changes, and their values.

import { roundStep } from "./axes.js";
import { indexAt, valueAt } from "./clock.js";
import { add, addKey, byId, GREY, rem } from "./elements.js";

const SLICE = 4; // pixels of a spectrogram that are stretched as one
const LANE = 0.3; // em beneath a gap's zero, for each input's contacts
const OBSERVED_INK = "#8a5f00"; // the dots' orange, dark enough for text
const FIXED_LIMITS = { level: [0, 1], parameter: [-3, 3] };

export function extremes(columns) {
  let [low, high] = [Infinity, -Infinity];
  for (const column of columns) {
    for (const value of column) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return [low, high];
}

function channelLimits(channels) {
  const { kind } = channels[0];
  if (FIXED_LIMITS[kind]) return FIXED_LIMITS[kind];
  const [low, high] = extremes(channels.flatMap((x) => [...x.values, ...(x.measured ?? [])]));
  if (kind === "gap") return [0, Math.max(20, Math.ceil(high))];
  const spare = Math.max(10 - (high - low), 0) / 2; // so that a small movement looks small
  return [Math.floor(low - spare), Math.ceil(high + spare)];
}

const formantKinds = ({ observed }) =>
  observed[0].some(Number.isFinite) ? ["observed", "estimated"] : ["estimated"];

export class Graphs {
  constructor(data) {
    const { inputs } = data;
    Object.assign(this, { data, canvas: byId("canvas"), pen: byId("canvas").getContext("2d") });
    this.spectra = inputs.map((input) => this.#addRow(formantKinds(input).length, "sound"));
    const keys = new Set(inputs.flatMap((input) => Object.keys(input.channels)));
    this.channels = [...keys].map((key) => {
      const each = inputs.map((input) => input.channels[key]);
      const present = each.filter(Boolean);
      const row = this.#addRow(inputs.length, "channel");
      row.title.textContent = present.some(({ sd }) => sd) ? `${key}, with ± 1 SD` : key;
      const label = add(byId("channels"), "label");
      const box = add(label, "input", { type: "checkbox" });
      label.append(key);
      return { ...row, key, each, box, kind: present[0].kind, limits: channelLimits(present) };
    });
    const sensed = this.channels.filter(({ key, each }) => each[0]?.measured && / up /.test(key));
    const gaps = this.channels.filter(({ kind }) => kind === "gap");
    for (const { box } of sensed.length ? sensed : gaps) box.checked = true;
    // Just beneath the labels, where a phone shows it without scrolling.
    this.spectra.at(-1).plot.after(add(byId("rows"), "div", { id: "times" }));
    this.#addKeys();
  }

  #addRow(count, kind) {
    const heading = add(byId("rows"), "div", { class: `heading ${kind}` });
    const title = add(heading, "span");
    const readings = Array.from({ length: count }, () => add(heading, "div", { class: "reading" }));
    return { heading, title, readings, plot: add(byId("rows"), "div", { class: `plot ${kind}` }) };
  }

  #addKeys() {
    const { inputs, colours } = this.data;
    const isPair = inputs.length > 1;
    if (inputs.some((input) => formantKinds(input).includes("observed"))) {
      addKey(OBSERVED_INK, "▪ observed formants");
    }
    inputs.forEach(({ name, known }, n) => {
      const guesses = known[0].includes(0) ? `, ${["upper", "lower"][n]} shading: its guesses` : "";
      addKey(colours.inputs[n], isPair ? `━ ${name}, ▬ its contacts${guesses}` : "━ estimate");
    });
    if (!isPair) addKey("#a84a00", "▬ contact");
    if (inputs[0].measured) addKey(colours.measured, "─ sensor, moved by its own offset");
    if (inputs.some((input) => input.labels.some(({ isLow }) => isLow))) {
      addKey(colours.low, "■ low match: the sound does not bear out this label (written→heard)");
    }
    if (inputs.some(({ known }) => known[0].includes(0))) {
      addKey(GREY, "dotted, shaded or pale: a guess");
    }
  }

  /** The width in pixels that a view is drawn across. */
  get room() {
    return byId("rows").clientWidth;
  }

  toX(time) {
    const { start, end } = this.view;
    return this.left + ((time - start) / (end - start)) * (this.width - this.left);
  }

  toTime(x) {
    const { start, end } = this.view;
    return start + ((x - this.left) / (this.width - this.left)) * (end - start);
  }

  /** Shows the chosen channels, and sets the scale of time. */
  setView(view) {
    for (const { heading, plot, box } of this.channels) heading.hidden = plot.hidden = !box.checked;
    const { width } = this.canvas.getBoundingClientRect();
    Object.assign(this, { view, width, em: rem(), left: byId("rows").offsetLeft });
  }

  /** `sounds` names each input's spectrogram. */
  draw(sounds) {
    const { pen, canvas, data } = this;
    this.spectra.forEach(({ title }, n) => {
      const whose = data.inputs.length > 1 ? `${data.inputs[n].name}: ` : "";
      title.textContent = `${whose}${sounds[n]} (Hz)`;
    });
    const { width, height } = canvas.getBoundingClientRect();
    [canvas.width, canvas.height] = [width, height].map((x) => Math.round(x * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `${0.8 * this.em}px system-ui, sans-serif`;
    pen.textBaseline = "middle";
    pen.lineJoin = "round";
    this.spectra.forEach(({ plot }, n) => {
      this.#row(plot, [0, data.top], 0, () => this.#sound(n, sounds[n]));
    });
    for (const { plot, limits, each, kind } of this.#shown) {
      const lanes = kind === "gap" ? LANE * this.em * each.length : 0;
      this.#row(plot, limits, lanes, () => this.#channels(each));
    }
    this.#times(byId("times").offsetTop);
  }

  get #shown() {
    return this.channels.filter(({ box }) => box.checked);
  }

  /** Writes each row's values at the inputs' moments. */
  read(moments) {
    const { inputs, colours } = this.data;
    const write = (reading, colour, text) => {
      reading.style.color = colour;
      reading.textContent = text;
    };
    moments.forEach(({ index, isNear }, n) => {
      const at = (column, digits) => {
        const value = valueAt(column, index);
        return isNear && Number.isFinite(value) ? value.toFixed(digits) : "–";
      };
      formantKinds(inputs[n]).forEach((kind, line) => {
        const values = inputs[n][kind].map((column, k) => `F${k + 1} ${at(column, 0)}`);
        const colour = kind === "observed" ? OBSERVED_INK : colours.inputs[n];
        write(this.spectra[n].readings[line], colour, `${kind} ${values.join(" · ")}`);
      });
      for (const { each, readings, kind } of this.#shown) {
        const { values, measured } = each[n] ?? {};
        const text = values ? at(values[0], FIXED_LIMITS[kind] ? 2 : 1) : "–";
        const sensor = measured ? ` (shifted sensor ${at(measured[0], 1)})` : "";
        write(readings[n], colours.inputs[n], text + sensor);
      }
    });
  }

  /** `lanes` is the height in pixels that is kept free beneath the lower limit. */
  #row({ offsetTop: top, offsetHeight: height }, [low, high], lanes, drawInside) {
    const { pen, em, left, width } = this;
    Object.assign(this, { top, height });
    const room = height - lanes - 2;
    this.toY = (value) => top + 1 + ((high - value) / (high - low)) * room;
    const step = roundStep(high - low, Math.max(room / (0.95 * em), 2));
    pen.textAlign = "right";
    const round = [];
    for (let n = Math.ceil(low / step); n * step <= high; n++) round.push(n * step);
    for (const tick of round.length > 1 ? round : [low, high]) {
      const y = this.toY(tick);
      pen.fillStyle = "#ddd";
      pen.fillRect(left - 0.2 * em, y, width, 1);
      pen.fillStyle = "#222";
      pen.fillText(Number(tick.toFixed(2)), left - 0.3 * em, Math.max(y, 0.4 * em));
    }
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width - left, height);
    pen.clip();
    drawInside();
    pen.restore();
  }

  #times(top) {
    const { pen, em, view } = this;
    const step = roundStep(view.end - view.start, Math.max(this.width / (5 * em), 2));
    const digits = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
    pen.textAlign = "center";
    for (let n = Math.ceil(view.start / step); n * step <= view.end; n++) {
      const x = this.toX(n * step);
      pen.fillRect(x, top, 1, 0.3 * em);
      if (x < this.width - 1.5 * em)
        pen.fillText(`${(n * step).toFixed(digits)} s`, x, top + 0.9 * em);
    }
  }

  /** Each row in view, with its x, and whether it follows a gap in time. */
  *#rows(input) {
    const at = (time) => indexAt(input.time, input.clock.toOwn(time));
    for (let row = Math.floor(at(this.view.start)); row <= Math.ceil(at(this.view.end)); row++) {
      const isJoined = input.time[row] - input.time[row - 1] <= input.longestStep;
      yield [row, this.toX(input.clock.toShared(input.time[row])), isJoined];
    }
  }

  #line(input, values, colour, thickness, isDrawn = () => true) {
    const { pen } = this;
    let isDown = false;
    pen.beginPath();
    for (const [row, x, isJoined] of this.#rows(input)) {
      const isThere = !Number.isNaN(values[row]) && isDrawn(row);
      if (isThere) pen[isDown && isJoined ? "lineTo" : "moveTo"](x, this.toY(values[row]));
      isDown = isThere;
    }
    pen.strokeStyle = colour;
    pen.lineWidth = thickness * this.em;
    pen.stroke();
  }

  /** Solid where it is known, and dotted where it is a guess. */
  #estimate(input, values, colour) {
    this.pen.setLineDash([0.15 * this.em, 0.2 * this.em]);
    this.#line(input, values, colour, 0.07);
    this.pen.setLineDash([]);
    this.#line(input, values, colour, 0.13, (row) => input.known[0][row]);
  }

  /** A bar for each row, whose top and bottom in pixels `reach` gives, if it has one. */
  #bars(input, colour, reach) {
    const { pen } = this;
    const rows = [...this.#rows(input)];
    pen.beginPath();
    rows.forEach(([row, x, isJoined], n) => {
      const from = isJoined && n ? (x + rows[n - 1][1]) / 2 : x;
      const to = rows[n + 1]?.[2] ? (x + rows[n + 1][1]) / 2 : x;
      const ends = reach(row);
      if (ends) pen.rect(from, ends[0], to - from, ends[1] - ends[0]);
    });
    pen.fillStyle = colour;
    pen.fill();
  }

  #sound(n, name) {
    const { pen, em } = this;
    const { inputs, colours } = this.data;
    const input = inputs[n];
    const { image, start, duration, top } = input.sounds[name];
    const column = (x) => ((input.clock.toOwn(this.toTime(x)) - start) / duration) * image.width;
    const [y, height] = [this.toY(top), this.toY(0) - this.toY(top)];
    const slice = n ? SLICE : this.width;
    for (let x = Math.floor(this.left); x < this.width; x += slice) {
      const [from, to] = [column(x), column(x + slice)];
      pen.drawImage(image, from, 0, to - from, image.height, x, y, slice, height);
    }
    pen.fillStyle = colours.observed;
    for (const [row, x] of this.#rows(input)) {
      for (const formant of input.observed) {
        pen.fillRect(x - 0.11 * em, this.toY(formant[row]) - 0.11 * em, 0.22 * em, 0.22 * em);
      }
    }
    for (const formant of input.estimated) this.#line(input, formant, colours.inputs[n], 0.13);
  }

  #channels(channels) {
    const { inputs, colours } = this.data;
    channels.forEach((channel, n) => {
      if (!channel) return;
      const [input, colour, [values]] = [inputs[n], colours.inputs[n], channel.values];
      // Each input's guesses shade its own share of the height.
      const band = [n, n + 1].map((edge) => this.top + (edge * this.height) / inputs.length);
      this.#bars(
        input,
        inputs.length > 1 ? `${colour}20` : "#00000012",
        (row) => !input.known[0][row] && band,
      );
      if (channel.sd) {
        const edge = (row, side) => this.toY(values[row] + side * channel.sd[0][row]);
        this.#bars(input, `${colour}30`, (row) => [edge(row, 1), edge(row, -1)]);
      }
      if (channel.measured) this.#line(input, channel.measured[0], colours.measured, 0.09);
      this.#estimate(input, values, colour);
      if (channel.kind === "gap") {
        const lane = [n, n + 1].map((edge) => this.toY(0) + 1 + edge * LANE * this.em);
        const ink = inputs.length > 1 ? colour : colours.contact;
        this.#bars(input, ink, (row) => values[row] === 0 && lane);
      }
    });
  }
}
