// The spectrograms and channels, drawn on one canvas whenever the view changes.

import { indexAt } from "./clock.js";
import { byId, rem } from "./elements.js";

const SLICE = 4; // pixels of a spectrogram that are stretched as one
const FIXED_LIMITS = { level: [0, 1], parameter: [-3, 3] };

/** A round step that cuts a range into no more than `count` parts. */
export function roundStep(range, count) {
  const power = 10 ** Math.floor(Math.log10(range / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power * count >= range * 0.999);
}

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

export class Graphs {
  constructor(data) {
    this.data = data;
    this.canvas = byId("canvas");
    this.pen = this.canvas.getContext("2d");
  }

  toX(time) {
    const { start, end } = this.view;
    return this.left + ((time - start) / (end - start)) * (this.width - this.left);
  }

  toTime(x) {
    const { start, end } = this.view;
    return start + ((x - this.left) / (this.width - this.left)) * (end - start);
  }

  /** Returns the room left for each input's labels, as its top and height in pixels. */
  draw(view, keys, soundName) {
    const { pen, canvas, data } = this;
    const { width, height } = canvas.getBoundingClientRect();
    const em = rem();
    Object.assign(this, { view, width, em, left: 2.7 * em });
    [canvas.width, canvas.height] = [width, height].map((x) => Math.round(x * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `${0.8 * em}px system-ui, sans-serif`;
    pen.textBaseline = "middle";
    pen.lineJoin = "round";
    const tiers = data.takes.map((take) => (take.labels.length ? 2 * em : 0.4 * em));
    const share = data.takes.length > 1 ? 1.8 : 3; // of a spectrogram, against a channel
    const free = height - 1.4 * em - tiers.reduce((a, b) => a + b);
    const unit = free / (share * data.takes.length + keys.length);
    let top = 0;
    const rooms = data.takes.map((take, n) => {
      const name = soundName in take.sounds ? soundName : Object.keys(take.sounds)[0];
      const title = data.takes.length > 1 ? `${take.name}: ${name}` : name;
      this.#row(top, share * unit, [0, data.top], `${title} (Hz)`, () => this.#sound(n, name));
      top += share * unit + tiers[n];
      return { top: top - tiers[n], height: tiers[n] };
    });
    for (const key of keys) {
      const channels = data.takes.map((take) => take.channels[key]);
      const limits = channelLimits(channels.filter(Boolean));
      this.#row(top + 0.2 * em, unit - 0.2 * em, limits, key, () => this.#channels(channels));
      top += unit;
    }
    this.#times(top);
    return rooms;
  }

  #row(top, height, [low, high], title, drawInside) {
    const { pen, em, left, width } = this;
    Object.assign(this, { top, height });
    this.toY = (value) => top + 2 + ((high - value) / (high - low)) * (height - 4);
    pen.save();
    pen.beginPath();
    pen.rect(left, top, width - left, height);
    pen.clip();
    drawInside();
    pen.restore();
    pen.fillStyle = "#bbb";
    pen.fillRect(left, top + height - 1, width - left, 1);
    pen.fillStyle = "#ffffffc0";
    pen.fillRect(left, top, pen.measureText(title).width + 0.6 * em, em);
    pen.fillStyle = "#222";
    pen.textAlign = "left";
    pen.fillText(title, left + 0.3 * em, top + 0.5 * em);
    pen.textAlign = "right";
    if (height < 1.6 * em) return;
    pen.fillText(high, left - 0.3 * em, top + 0.5 * em);
    pen.fillText(low, left - 0.3 * em, top + height - 0.4 * em);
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
  *#rows(take) {
    const at = (time) => indexAt(take.time, take.clock.toOwn(time));
    for (let row = Math.floor(at(this.view.start)); row <= Math.ceil(at(this.view.end)); row++) {
      const isJoined = take.time[row] - take.time[row - 1] <= take.longestStep;
      yield [row, this.toX(take.clock.toShared(take.time[row])), isJoined];
    }
  }

  #line(take, values, colour, thickness, isDrawn = () => true) {
    const { pen } = this;
    let isDown = false;
    pen.beginPath();
    for (const [row, x, isJoined] of this.#rows(take)) {
      const isThere = !Number.isNaN(values[row]) && isDrawn(row);
      if (isThere) pen[isDown && isJoined ? "lineTo" : "moveTo"](x, this.toY(values[row]));
      isDown = isThere;
    }
    pen.strokeStyle = colour;
    pen.lineWidth = thickness * this.em;
    pen.stroke();
  }

  /** Solid where it is known, and dotted where it is a guess. */
  #estimate(take, values, colour, [known] = take.known) {
    this.pen.setLineDash([0.15 * this.em, 0.2 * this.em]);
    this.#line(take, values, colour, 0.07);
    this.pen.setLineDash([]);
    this.#line(take, values, colour, 0.13, (row) => known[row]);
  }

  /** A bar for each row, whose top and bottom in pixels `reach` gives, if it has one. */
  #bars(take, colour, reach) {
    const { pen } = this;
    const rows = [...this.#rows(take)];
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
    const { takes, colours } = this.data;
    const take = takes[n];
    const { image, start, duration, top } = take.sounds[name];
    const column = (x) => ((take.clock.toOwn(this.toTime(x)) - start) / duration) * image.width;
    const [y, height] = [this.toY(top), this.toY(0) - this.toY(top)];
    const slice = n ? SLICE : this.width;
    for (let x = Math.floor(this.left); x < this.width; x += slice) {
      const [from, to] = [column(x), column(x + slice)];
      pen.drawImage(image, from, 0, to - from, image.height, x, y, slice, height);
    }
    pen.fillStyle = colours.observed;
    for (const [row, x] of this.#rows(take)) {
      for (const formant of take.observed) {
        pen.fillRect(x - 0.11 * em, this.toY(formant[row]) - 0.11 * em, 0.22 * em, 0.22 * em);
      }
    }
    for (const formant of take.fitted) this.#estimate(take, formant, colours.inputs[n], take.heard);
  }

  #channels(channels) {
    const { takes, colours } = this.data;
    channels.forEach((channel, n) => {
      if (!channel) return;
      const [take, colour, [values]] = [takes[n], colours.inputs[n], channel.values];
      // Each input's guesses shade its own share of the height.
      const band = [n, n + 1].map((edge) => this.top + (edge * this.height) / takes.length);
      this.#bars(take, "#00000012", (row) => !take.known[0][row] && band);
      if (channel.spread) {
        const edge = (row, side) => this.toY(values[row] + side * channel.spread[0][row]);
        this.#bars(take, `${colour}30`, (row) => [edge(row, 1), edge(row, -1)]);
      }
      if (channel.measured) this.#line(take, channel.measured[0], colours.measured, 0.09);
      this.#estimate(take, values, colour);
      if (channel.kind === "gap") {
        const floor = [this.toY(0) - 0.15 * this.em, this.toY(0) + 2];
        this.#bars(take, colours.contact, (row) => values[row] === 0 && floor);
      }
    });
  }
}
