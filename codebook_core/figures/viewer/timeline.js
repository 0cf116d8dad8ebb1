// Tracks: one cursor for the sound, the heads, the graphs and the labels.

import { clamp, indexAt, makeClock, momentAt } from "./clock.js";
import { explain, onChoice, onKey, onPanel, onPress } from "./controls.js";
import { add, byId, setAttributes } from "./elements.js";
import { listenToGestures } from "./gestures.js";
import { Graphs } from "./graphs.js";
import { decode, Player } from "./player.js";
import { Tiers } from "./tiers.js";

const SHORTEST_VIEW = 0.05; // s
const SHORTEST_LOOP = 0.005; // s
const LONGEST_SLOWED = 20; // s that are prepared at a time, so that playing starts at once

const describeStretch = ({ start, end }) =>
  `${start.toFixed(3)}–${end.toFixed(3)} s (${Math.round(1000 * (end - start))} ms)`;

export class Timeline {
  player = new Player();
  loop = null; // a label or a dragged stretch, on the clock of its `input`
  isUntouched = true; // whether the cursor is still where the page put it

  constructor(data, heads) {
    Object.assign(this, { data, heads, inputs: data.inputs, graphs: new Graphs(data) });
    const above = this.graphs.spectra.map(({ plot }) => plot);
    this.tiers = new Tiers(data, above);
    this.sounds = this.inputs.flatMap((input) =>
      Object.entries(input.sounds).map(([name, sound]) => ({ input, name, sound })),
    );
    for (const { input, name } of this.sounds) {
      add(byId("sound"), "option", {}, this.inputs.length > 1 ? `${name}: ${input.name}` : name);
    }
    for (const value of Object.keys(data.warps)) {
      add(byId("align"), "option", { value }, `by ${value}`);
    }
  }

  async start() {
    for (const { sound } of this.sounds) sound.samples = await decode(sound);
    this.#listenToControls();
    this.#listenToPointers();
    this.#align();
    new ResizeObserver(() => this.#redraw()).observe(byId("graphs"));
  }

  get #chosenSound() {
    return this.sounds[byId("sound").selectedIndex];
  }

  #listenToControls() {
    const toggle = () => (this.player.isPlaying ? this.#pause() : this.#play());
    const step = (by) => (event) => this.#step(by, event.shiftKey);
    const has = (tier) => this.inputs.some((input) => input[tier].length);
    onPress("play", " ", toggle, "Play or pause", "Space");
    onPress("back", "ArrowLeft", step(-1), "Step by a frame; with Shift, select", "← →");
    onPress("forward", "ArrowRight", step(1));
    if (has("labels")) {
      onKey("ArrowUp", () => this.#stepLabel(-1), "The label before, or after", "↑ ↓");
      onKey("ArrowDown", () => this.#stepLabel(1));
    }
    onKey("Home", () => this.#seek(this.whole.start), "The start, or the end", "Home End");
    onKey("End", () => this.#seek(this.whole.end));
    onPress("in", "+", () => this.#zoom(2), "Zoom; so do Ctrl with the wheel, and a pinch", "+ −");
    onPress("out", "-", () => this.#zoom(0.5));
    onKey("=", () => this.#zoom(2));
    explain("Drag", "Select a stretch to loop");
    const loopHere = (tier) => () => this.#toggleLoop(this.#labelAtCursor(tier));
    if (has("labels")) onKey("l", loopHere("labels"), "Loop the label; so does a click on it");
    if (has("words")) onKey("w", loopHere("words"), "Loop the word");
    const stop = () => this.loop && this.#endLoop();
    onKey("Escape", stop, "End the loop; so does a click outside it", "Esc");
    onChoice("speed", "s", () => this.#resume(), "Speed");
    onChoice("sound", "r", () => this.#resume(), "Recording or resynthesis");
    onChoice("align", "a", () => this.#align(), "Alignment");
    onPanel("choose", "c", "Channels");
    byId("channels").addEventListener("change", () => this.#redraw());
    byId("pan").addEventListener("input", ({ target }) => {
      const { start, end } = this.whole;
      this.#look(start + target.valueAsNumber * (end - start - this.#length), this.#length);
    });
  }

  #listenToPointers() {
    const timeAt = (x) => clamp(this.graphs.toTime(x), this.view.start, this.view.end);
    let [before, pressed] = [];
    listenToGestures(byId("sheet"), {
      tap: (x) => this.#seek(timeAt(x)),
      // A double click loops the label of its first click, which may have moved the view.
      press: (button, isRepeated) => {
        if (!isRepeated || !pressed) pressed = this.tiers.labelOf(button);
        else if (this.#isLooping) return;
        this.#toggleLoop(pressed);
      },
      begin: () => {
        before = { time: this.time, loop: this.loop, wasPlaying: this.player.isPlaying };
      },
      drag: (from, x) => this.#select(timeAt(from), timeAt(x)),
      undo: () => {
        Object.assign(this, { time: before.time, loop: before.loop });
        this.#redraw();
        if (before.wasPlaying) this.#play();
      },
      zoom: (factor, x) => this.#zoom(factor, this.graphs.toTime(x)),
      pan: (by) => this.#look(this.graphs.toTime(this.graphs.left + by), this.#length),
    });
  }

  /** Sets the clocks, and then a view in which the labels can be read. */
  #align() {
    const { inputs } = this;
    const { moments, doubt } = this.data.warps[byId("align").value] ?? {};
    inputs.forEach((input, n) => {
      input.clock = makeClock(n ? moments : undefined);
      const [start, end] = [input.time[0], input.time.at(-1)].map(input.clock.toShared);
      input.span = { start, end };
    });
    const edge = (name, most) => most(...inputs.map(({ span }) => span[name]));
    this.whole = { start: edge("start", Math.min), end: edge("end", Math.max) };
    const silent = inputs.filter(({ sounds }) => !sounds.recording).map(({ name }) => name);
    const whose = silent.length < inputs.length ? ` of ${silent[0]}` : "";
    byId("about").textContent = [
      silent.length ? `The sound and spectrogram${whose} are synthetic, not recorded.` : "",
      doubt ? `The two ${doubt}.` : "",
    ]
      .join(" ")
      .trim();
    const { start, end } = byId("align").value === "time" ? this.whole : inputs[0].span;
    const scale = this.tiers.readableScale(inputs[0].labels);
    const length = Math.min(Math.max(this.graphs.room / scale, SHORTEST_VIEW), end - start);
    const first = this.#stops.find(({ isLow }) => isLow) ?? this.#stops[0];
    const time = this.time ?? this.data.opensAt ?? first?.time ?? start;
    this.time = clamp(time, this.whole.start, this.whole.end);
    // The view begins with the first label, unless the cursor would then be at its end or beyond.
    const earliest = Math.min(inputs[0].labels[0]?.start ?? start, this.time);
    const isNear = this.time < earliest + 0.9 * length;
    const from = Math.min(isNear ? earliest : this.time - length / 2, end - length);
    this.#look(Math.max(from, this.time - length), length);
    this.#resume();
  }

  // ---- Playing

  /** On the shared clock. */
  #spanOf({ input = this.inputs[0], start, end }) {
    const shared = (time) => clamp(input.clock.toShared(time), this.whole.start, this.whole.end);
    return { start: shared(start), end: shared(end) };
  }

  get #isLooping() {
    return this.loop !== null && this.player.isPlaying;
  }

  #play() {
    const { input, sound } = this.#chosenSound;
    const span = this.loop ? this.#spanOf(this.loop) : input.span;
    const isOutside = this.time < span.start || this.time >= span.end - 1e-3;
    if (isOutside || this.isUntouched) this.time = span.start;
    const [start, last, time] = [span.start, span.end, this.time].map(input.clock.toOwn);
    const speed = Number(byId("speed").value);
    const end = speed < 1 && !this.loop ? Math.min(last, time + LONGEST_SLOWED * speed) : last;
    this.player.play(sound, { start, end, time, speed, loops: !!this.loop && end > start });
    if (this.loop) this.#zoom(1);
    cancelAnimationFrame(this.request);
    const follow = () => {
      this.#move(input.clock.toShared(this.player.advance()));
      if (this.player.isPlaying) this.request = requestAnimationFrame(follow);
      else if (end < last - 0.01) this.#play();
    };
    follow();
  }

  #pause() {
    this.player.stop();
    cancelAnimationFrame(this.request);
    this.#showCursor();
  }

  /** After a change to what is heard. */
  #resume() {
    this.#redraw();
    if (this.player.isPlaying) this.#play();
  }

  /** Loops a label in its own input's voice, or stops if it is looping already. */
  #toggleLoop(label) {
    if (label === this.loop && this.#isLooping) return this.#endLoop();
    const name = this.#shownSound(label.input);
    const isOwn = (sound) => sound.input === label.input && sound.name === name;
    byId("sound").selectedIndex = this.sounds.findIndex(isOwn);
    this.loop = label;
    this.#redraw();
    return this.#play();
  }

  #endLoop() {
    this.loop = null;
    this.#redraw();
    this.#pause();
  }

  /** An input's recording, unless it has none, or a resynthesis was chosen in place of one. */
  #shownSound({ sounds }) {
    const { input, name } = this.#chosenSound;
    if (!sounds.recording) return "resynthesis";
    return input.sounds.recording ? name : "recording";
  }

  /** Of the input that is heard, if it has that tier. Between two labels it is the later. */
  #labelAtCursor(tier) {
    const input = [this.#chosenSound.input, ...this.inputs].find((each) => each[tier].length);
    const time = input.clock.toOwn(this.time) + 1e-6;
    return input[tier].find(({ end }) => time < end) ?? input[tier].at(-1);
  }

  // ---- The cursor and the view

  /** The stretch from `anchor` to the cursor's new time becomes the loop. */
  #select(anchor, time) {
    const [start, end] = [Math.min(anchor, time), Math.max(anchor, time)];
    this.loop = end - start < SHORTEST_LOOP ? null : { start, end, anchor, reach: time };
    this.#seek(time);
    this.#redraw();
  }

  /** By the frames of the first input that has any there. */
  #step(by, selects) {
    const next = this.inputs.map(({ time, clock }) => {
      const index = indexAt(time, clock.toOwn(this.time));
      const row = by > 0 ? Math.floor(index + 1e-6) + 1 : Math.ceil(index - 1e-6) - 1;
      return clock.toShared(time[clamp(row, 0, time.length - 1)]);
    });
    const { start, end } = this.inputs[0].span;
    const inOrder = this.time < start || this.time > end ? next.reverse() : next;
    const time = inOrder.find((each) => by * (each - this.time) > 1e-9) ?? this.time;
    // A selection grows only while the cursor is still at its moving end.
    if (selects) this.#select(this.loop?.reach === this.time ? this.loop.anchor : this.time, time);
    else this.#seek(time);
  }

  /** The peaks of the first labelled input's sounds and of all low matches, on the shared clock. */
  get #stops() {
    const leader = this.inputs.find(({ labels }) => labels.length);
    return this.inputs
      .flatMap(({ labels }) => labels)
      .filter(({ input, isLow, isPause }) => isLow || (input === leader && !isPause))
      .map(({ input, isLow, peak }) => ({ isLow, time: input.clock.toShared(peak) }))
      .sort((a, b) => a.time - b.time);
  }

  #stepLabel(by) {
    const beyond = this.#stops.filter(({ time }) => by * (time - this.time) > 1e-4);
    this.#seek(beyond.at(by > 0 ? 0 : -1)?.time ?? this.time);
  }

  /** Leaving a loop ends it. */
  #seek(time) {
    const { start, end } = this.#spanOf(this.loop ?? this.whole);
    this.#pause();
    this.#move(time);
    if (this.loop && (time < start - 1e-9 || time > end + 1e-9)) this.#endLoop();
  }

  #move(time) {
    this.isUntouched = false;
    this.time = clamp(time, this.whole.start, this.whole.end);
    const isInView = this.time > this.view.start - 1e-9 && this.time < this.view.end + 1e-9;
    if (isInView || this.#isLooping) this.#showCursor();
    else this.#look(this.time - 0.1 * this.#length, this.#length);
  }

  get #length() {
    return this.view.end - this.view.start;
  }

  /** A loop that is playing stays in view, whole. */
  #zoom(factor, about = clamp(this.time, this.view.start, this.view.end)) {
    const loop = this.#isLooping && this.#spanOf(this.loop);
    const shortest = Math.max(SHORTEST_VIEW, loop ? loop.end - loop.start : 0);
    const length = clamp(this.#length / factor, shortest, this.whole.end - this.whole.start);
    const from = about - ((about - this.view.start) * length) / this.#length;
    this.#look(loop ? clamp(from, loop.end - length, loop.start) : from, length);
  }

  #look(from, length) {
    const start = clamp(from, this.whole.start, this.whole.end - length);
    this.view = { start, end: start + length };
    this.#redraw();
  }

  #showCursor() {
    const { graphs, time, view, whole } = this;
    const moments = this.inputs.map((input) => momentAt(input, time));
    this.heads.show(moments);
    graphs.read(moments);
    document.body.toggleAttribute("data-playing", this.player.isPlaying);
    byId("play").textContent = this.player.isPlaying ? "Pause" : this.loop ? "Loop" : "Play";
    byId("cursor").style.transform = `translateX(${graphs.toX(time)}px)`;
    byId("cursor").hidden = time < view.start - 1e-9 || time > view.end + 1e-9;
    setAttributes(byId("graphs"), {
      "aria-valuemin": whole.start,
      "aria-valuemax": whole.end,
      "aria-valuenow": time.toFixed(4),
      "aria-valuetext": `${moments[0].detail} ${moments[0].label}`,
    });
  }

  #redraw() {
    const { graphs, view, whole } = this;
    const spare = whole.end - whole.start - this.#length;
    byId("pan").disabled = spare < 1e-6;
    byId("pan").value = spare < 1e-6 ? 0 : (view.start - whole.start) / spare;
    // A phone may cut off the name in that list.
    const heard = this.inputs.indexOf(this.#chosenSound.input);
    byId("sound").style.color = this.data.colours.inputs[heard];
    graphs.setView(view);
    const edgesOf = (label) =>
      Object.values(this.#spanOf(label)).map(
        (time) => graphs.toX(clamp(time, view.start, view.end)) - graphs.left,
      );
    this.tiers.place(edgesOf, this.loop); // first, since the graphs fill the height that is left
    graphs.draw(this.inputs.map((input) => this.#shownSound(input)));
    const [from, to] = this.loop ? edgesOf(this.loop) : [0, 0];
    byId("looped").hidden = to <= from;
    const box = { left: `${graphs.left + from}px`, width: `${to - from}px` };
    Object.assign(byId("looped").style, box);
    byId("selection").textContent = this.loop ? describeStretch(this.loop) : "";
    this.#showCursor();
  }
}
