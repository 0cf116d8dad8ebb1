// The mouth, vowel chart and spectrogram of the last minute of a stream.

import { drawFormantAxes } from "./axes.js";
import { clamp } from "./clock.js";
import { add, byId, GREY, rem, setAttributes } from "./elements.js";
import { Heads } from "./heads.js";
import { Player, toPlayersRate } from "./player.js";
import { unpack } from "./unpack.js";

const FRAME = 0.01; // s
const [KEPT, SHOWN, TRAIL] = [6000, 300, 25]; // frames
// Frames come eight at a time. Shown this long after their sound, in s, they move evenly.
const PLAYOUT = 0.19;
const HEADROOM = 1.08; // the largest head that fits, against the reference speaker's
const CHART = { f1: [220, 1000], f2: [650, 3100] }; // Hz, for men, women and children

export class Watch {
  player = new Player();
  frames = [];
  pieces = []; // of sound, each with its start in s
  heard = 0; // s of sound so far
  size = 1; // of the tract, against the reference speaker's
  isPaused = false;

  constructor({ inputs, colours, vowels }) {
    Object.assign(this, { colours, vowels });
    inputs[0].view = inputs[0].view.map((mm) => HEADROOM * mm);
    this.heads = new Heads({ inputs, colours });
    this.heads.show([{ index: 0, known: false }]);
    byId("pause").addEventListener("click", () => this.setPaused(!this.isPaused));
    byId("replay").addEventListener("click", () => this.#replay());
    byId("scrub").addEventListener("input", ({ target }) => {
      const row = target.valueAsNumber;
      this.player.stop();
      this.setPaused(true);
      this.#show(row);
    });
    new ResizeObserver(() => this.#arrange()).observe(byId("formants"));
    this.#arrange();
    this.#follow();
  }

  /** How far the newest frame is behind the sound, in s. */
  get lag() {
    return this.heard - (this.frames.at(-1)?.time ?? 0);
  }

  /** A new stream, whose clock starts at 0. */
  begin(rate) {
    Object.assign(this, { rate, frames: [], pieces: [], heard: 0, shown: null });
    this.setPaused(false);
    this.#fitControls();
  }

  addSound(samples) {
    this.pieces.push({ start: this.heard, samples });
    this.heard += samples.length / this.rate;
    this.heardAt = performance.now();
    while (this.pieces[0].start < this.frames[0]?.time - 1) this.pieces.shift();
  }

  /** Mouths stay packed until they are shown, since a minute of them would fill the memory. */
  async addFrames({ time, heard, mouths, formants, darkness, top, size }) {
    const [f1, f2] = await unpack(formants);
    const spectra = await unpack(darkness);
    [this.highest, this.size] = [top, size];
    this.#placeLetters();
    time.forEach((at, n) => {
      const about = { heard: heard[n], f1: f1[n], f2: f2[n], spectrum: spectra[n] };
      this.frames.push({ time: at, mouths, index: n, ...about });
    });
    if (!this.isPaused) this.frames.splice(0, this.frames.length - KEPT);
    this.#fitControls();
  }

  #fitControls() {
    for (const id of ["pause", "scrub", "replay"]) byId(id).disabled = !this.frames.length;
    byId("scrub").max = this.frames.length - 1;
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    byId("pause").textContent = isPaused ? "Go on" : "Pause";
    if (!isPaused) this.player.stop();
  }

  /** From the cursor, or the last few seconds if that is at the end. */
  async #replay() {
    if (this.player.isPlaying) return this.player.stop();
    if (!this.shown) return;
    this.setPaused(true);
    const [start, end] = [this.frames[0].time, this.frames.at(-1).time];
    const time =
      end - this.shown.time < 0.3 ? Math.max(end - SHOWN * FRAME, start) : this.shown.time;
    const bytes = await new Blob(this.pieces.map(({ samples }) => samples)).arrayBuffer();
    const samples = await toPlayersRate(new Float32Array(bytes), this.rate);
    this.player.play({ samples, start: this.pieces[0].start }, { start, end, time, speed: 1 });
  }

  #follow() {
    requestAnimationFrame(() => this.#follow());
    const word = this.player.isPlaying ? "Stop" : "Play";
    if (byId("replay").textContent !== word) byId("replay").textContent = word;
    if (!this.frames.length || (this.isPaused && !this.player.isPlaying)) return;
    const now = this.heard + (performance.now() - this.heardAt) / 1000;
    const time = this.player.isPlaying ? this.player.advance() : now - PLAYOUT;
    const row = clamp(Math.round((time - this.frames[0].time) / FRAME), 0, this.frames.length - 1);
    if (this.frames[row] !== this.shown) this.#show(row);
  }

  async #show(row) {
    const frame = this.frames[row];
    this.shown = frame;
    byId("scrub").value = row;
    this.#drawTrail(row);
    this.#drawSpectrogram(row);
    if (frame.mouths !== this.packed) {
      [this.packed, this.unpacked] = [frame.mouths, unpack(structuredClone(frame.mouths))];
    }
    const [packed, input] = [this.packed, await this.unpacked];
    if (packed !== this.packed) return;
    const { index, heard, time } = frame;
    this.heads.inputs[0] = input;
    const known = input.known[0][index] > 0;
    this.heads.show([{ index, known, label: heard, detail: `${time.toFixed(2)} s` }]);
  }

  #arrange() {
    const [root, em, [colour]] = [byId("formants"), rem(), this.colours.inputs];
    Object.assign(this, drawFormantAxes(root, CHART));
    const look = { fill: GREY, "font-size": 1.3 * em, "text-anchor": "middle", dy: 0.4 * em };
    this.letters = Object.keys(this.vowels).map((letter) => add(root, "text", look, letter));
    this.#placeLetters();
    const about = "letters: American vowels, at your size";
    const halo = { stroke: "white", "stroke-width": 0.4 * em, "paint-order": "stroke" };
    const small = { y: root.clientHeight - 0.3 * em, fill: GREY, "font-size": 0.8 * em };
    add(root, "text", { ...small, ...halo }, about);
    this.dots = Array.from({ length: TRAIL }, (_, n) => {
      const share = (n + 1) / TRAIL;
      return add(root, "circle", { r: (0.1 + 0.35 * share ** 4) * em, fill: colour, opacity: 0 });
    });
    const canvas = byId("spectrogram");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (this.shown) this.#show(Math.max(this.frames.indexOf(this.shown), 0));
  }

  /** A shorter tract has higher formants. */
  #placeLetters() {
    Object.values(this.vowels).forEach(([f1, f2], n) => {
      const x = this.toX(clamp(f2 / this.size, ...CHART.f2));
      setAttributes(this.letters[n], { x, y: this.toY(clamp(f1 / this.size, ...CHART.f1)) });
    });
  }

  #drawTrail(row) {
    this.dots.forEach((dot, n) => {
      const { f1, f2 } = this.frames[row - TRAIL + 1 + n] ?? {};
      dot.setAttribute("opacity", 0);
      if (!(f1 + f2 > 0)) return;
      const [cx, cy] = [this.toX(clamp(f2, ...CHART.f2)), this.toY(clamp(f1, ...CHART.f1))];
      setAttributes(dot, { cx, cy, opacity: (n + 1) / TRAIL });
    });
  }

  /** While it is paused, the cursor is in the middle, as far as there is sound after it. */
  #drawSpectrogram(row) {
    const last = this.isPaused ? Math.min(row + SHOWN / 2, this.frames.length - 1) : row;
    const first = last + 1 - SHOWN;
    const shown = Array.from({ length: SHOWN }, (_, n) => this.frames[first + n]);
    const pen = byId("spectrogram").getContext("2d");
    const em = rem() * devicePixelRatio;
    const { width } = pen.canvas;
    const [step, height] = [width / SHOWN, pen.canvas.height - 1.5 * em];
    const toY = (hz) => height * (1 - hz / this.highest);
    pen.clearRect(0, 0, width, pen.canvas.height);
    pen.drawImage(this.#picture(shown), 0, 0, width, height);
    pen.fillStyle = this.colours.observed;
    shown.forEach(({ f1, f2 } = {}, n) => {
      for (const hz of [f1, f2]) pen.fillRect(n * step, toY(hz) - 0.07 * em, step, 0.14 * em);
    });
    Object.assign(pen, { fillStyle: GREY, textAlign: "left", font: `${0.75 * em}px system-ui` });
    Object.assign(pen, { strokeStyle: "white", lineWidth: 0.25 * em, lineJoin: "round" });
    for (let khz = 1; khz < this.highest / 1000 - 0.5; khz++) {
      pen.strokeText(`${khz} kHz`, 0, toY(1000 * khz) + 0.25 * em);
      pen.fillText(`${khz} kHz`, 0, toY(1000 * khz) + 0.25 * em);
    }
    Object.assign(pen, { fillStyle: this.colours.inputs[0], font: `${em}px system-ui` });
    let free = 0; // where the last phone's letters end
    shown.forEach(({ heard } = {}, n) => {
      if (!heard || heard === this.frames[first + n - 1]?.heard || n * step < free) return;
      pen.fillText(heard, n * step, height + 1.1 * em);
      free = n * step + pen.measureText(heard).width;
    });
    if (this.isPaused) pen.fillRect((row - first) * step, 0, 2 * devicePixelRatio, height);
  }

  /** One pixel for each frame and frequency. */
  #picture(frames) {
    const rows = frames.at(-1).spectrum.length;
    const image = new ImageData(SHOWN, rows); // black, and wholly transparent
    frames.forEach((frame, x) => {
      for (let y = 0; frame && y < rows; y++) {
        image.data[4 * (x + SHOWN * (rows - 1 - y)) + 3] = 255 * frame.spectrum[y];
      }
    });
    this.sheet ??= document.createElement("canvas");
    Object.assign(this.sheet, { width: SHOWN, height: rows });
    this.sheet.getContext("2d").putImageData(image, 0, 0);
    return this.sheet;
  }
}
