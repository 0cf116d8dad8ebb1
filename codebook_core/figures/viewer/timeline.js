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

export class Timeline {
  player = new Player();
  loop = null; // a label or a dragged stretch, on the clock of its `input`

  constructor(data, heads) {
    Object.assign(this, { data, heads, inputs: data.inputs, graphs: new Graphs(data) });
    const above = this.graphs.spectra.map(({ plot }) => plot);
    this.tiers = new Tiers(data, above, (label) => this.#toggleLoop(label));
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
    this.time = this.data.opensAt;
    this.#align();
    new ResizeObserver(() => this.#redraw()).observe(byId("graphs"));
  }

  get #chosenSound() {
    return this.sounds[byId("sound").selectedIndex];
  }

  #listenToControls() {
    const [first] = this.inputs;
    const toggle = () => (this.player.isPlaying ? this.#pause() : this.#play());
    const step = (by) => (event) => this.#step(by, event.shiftKey);
    const loopHere = (labels) => () => {
      const label = labels.find(({ end }) => this.time < end);
      if (label) this.#toggleLoop(labels.includes(this.loop) ? this.loop : label);
    };
    onPress("play", " ", toggle, "Play or pause", "Space");
    onPress("back", "ArrowLeft", step(-1), "Step by a frame; with Shift, select", "← →");
    onPress("forward", "ArrowRight", step(1));
    onKey("ArrowUp", () => this.#stepLabel(-1), "The label before, or after", "↑ ↓");
    onKey("ArrowDown", () => this.#stepLabel(1));
    onKey("Home", () => this.#seek(this.whole.start), "The start, or the end", "Home End");
    onKey("End", () => this.#seek(this.whole.end));
    onPress("in", "+", () => this.#zoom(2), "Zoom; so do the wheel and a pinch", "+ −");
    onPress("out", "-", () => this.#zoom(0.5));
    onKey("=", () => this.#zoom(2));
    explain("Drag", "Select a stretch to loop");
    onKey("l", loopHere(first.labels), "Loop the label; so does a click on it");
    onKey("w", loopHere(first.words), "Loop the word");
    const stop = () => this.loop && this.#toggleLoop(this.loop);
    onKey("Escape", stop, "End the loop; so does a click outside it", "Esc");
    onChoice("speed", "s", () => this.#resume(), "Speed");
    onChoice("sound", "r", () => this.#resume(), "Recording or resynthesis");
    if (this.inputs.length > 1) onChoice("align", "a", () => this.#align(), "Alignment");
    onPanel("choose", "c", "Channels");
    byId("channels").addEventListener("change", () => this.#redraw());
    byId("pan").addEventListener("input", ({ target }) => {
      const { start, end } = this.whole;
      this.#look(start + target.valueAsNumber * (end - start - this.#length), this.#length);
    });
  }

  #listenToPointers() {
    const timeAt = (x) => clamp(this.graphs.toTime(x), this.view.start, this.view.end);
    let before;
    listenToGestures(byId("sheet"), {
      tap: (x) => {
        const { start, end } = this.#spanOf(this.loop ?? this.whole);
        if (timeAt(x) < start || timeAt(x) > end) this.loop = null;
        this.#seek(timeAt(x));
        this.#redraw();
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
    const from = clamp(this.time ?? inputs[0].labels[0]?.start ?? start, start, end - length);
    this.time = clamp(this.time ?? from, this.whole.start, this.whole.end);
    this.#look(from, length);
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
    if (this.time < span.start || this.time >= span.end - 1e-3) this.time = span.start;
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

  #toggleLoop(label) {
    this.loop = label === this.loop ? null : label;
    this.#redraw();
    if (this.loop) this.#play();
    else this.#pause();
  }

  // ---- The cursor and the view

  /** The stretch from `anchor` to the cursor's new time becomes the loop. */
  #select(anchor, time) {
    const [start, end] = [Math.min(anchor, time), Math.max(anchor, time)];
    this.loop = end - start < SHORTEST_LOOP ? null : { start, end, anchor };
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
    if (selects) this.#select(this.loop?.anchor ?? this.time, time);
    else this.#seek(time);
  }

  #stepLabel(by) {
    const middles = this.inputs[0].labels.map(({ start, end }) => (start + end) / 2);
    const beyond = middles.filter((time) => by * (time - this.time) > 1e-9);
    this.#seek(beyond.at(by > 0 ? 0 : -1) ?? this.time);
  }

  #seek(time) {
    this.#pause();
    this.#move(time);
  }

  #move(time) {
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
    // Recordings are shown, unless a resynthesis was chosen in place of one.
    const { input, name } = this.#chosenSound;
    const shown = input.sounds.recording ? name : "recording";
    const sounds = this.inputs.map(({ sounds }) => (shown in sounds ? shown : "resynthesis"));
    graphs.draw(view, sounds);
    // A phone may cut off the name in that list.
    byId("sound").style.color = this.data.colours.inputs[this.inputs.indexOf(input)];
    const edgesOf = (label) =>
      Object.values(this.#spanOf(label)).map(
        (time) => graphs.toX(clamp(time, view.start, view.end)) - graphs.left,
      );
    this.tiers.place(edgesOf, this.loop);
    const [from, to] = this.loop ? edgesOf(this.loop) : [0, 0];
    byId("looped").hidden = to <= from;
    const box = { left: `${graphs.left + from}px`, width: `${to - from}px` };
    Object.assign(byId("looped").style, box);
    this.#showCursor();
  }
}
