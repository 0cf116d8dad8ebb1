// Tracks: one cursor for the sound, the heads, the graphs and the labels.

import { clamp, indexAt, makeClock, momentAt } from "./clock.js";
import { add, addKey, byId, onChoice, onKey, onPress, setAttributes } from "./elements.js";
import { Graphs } from "./graphs.js";
import { decode, Player } from "./player.js";

const SHORTEST_VIEW = 0.05; // s
const LONGEST_SLOWED = 20; // s that are prepared at a time, so that playing starts at once

export class Timeline {
  player = new Player();
  loop = null; // the label that is looped

  constructor(data, heads) {
    Object.assign(this, { data, heads, takes: data.takes, graphs: new Graphs(data) });
    const { time } = data.takes[0];
    this.whole = { start: time[0], end: time.at(-1) };
    this.view = this.whole;
    this.time = time[0];
    this.sounds = this.takes.flatMap((take) =>
      Object.entries(take.sounds).map(([name, sound]) => ({ take, name, sound })),
    );
  }

  async start() {
    for (const { sound } of this.sounds) sound.samples = await decode(sound);
    this.#addChoices();
    this.#addLabels();
    this.#addKeys();
    this.#listenToControls();
    this.#listenToPointers();
    this.#align();
    new ResizeObserver(() => this.#redraw()).observe(byId("graphs"));
  }

  get #heard() {
    return this.sounds[byId("sound").selectedIndex];
  }

  #addChoices() {
    for (const { take, name } of this.sounds) {
      add(byId("sound"), "option", {}, this.takes.length > 1 ? `${name}: ${take.name}` : name);
    }
    for (const value of Object.keys(this.data.warps)) {
      add(byId("align"), "option", { value }, `by ${value}`);
    }
    const channels = Object.entries(this.takes[0].channels);
    const sensed = channels.filter(([key, { measured }]) => measured && key.includes(" up "));
    const first = sensed.length ? sensed : channels.filter(([, { kind }]) => kind === "gap");
    for (const [key] of channels) {
      const label = add(byId("channels"), "label");
      const box = add(label, "input", { type: "checkbox", value: key });
      box.checked = first.some(([chosen]) => chosen === key);
      label.append(` ${key}`);
    }
  }

  #addLabels() {
    for (const take of this.takes) {
      take.tier = add(byId("tiers"), "div", { class: "tier" });
      for (const label of take.labels) {
        const about = { type: "button", title: label.text, "aria-pressed": false };
        label.take = take;
        label.button = add(take.tier, "button", about, label.text);
        label.button.addEventListener("click", () => this.#toggleLoop(label));
        label.button.addEventListener("focus", () => {
          if (label.button.matches(":focus-visible")) this.#reveal(this.#spanOf(label).start);
        });
      }
    }
  }

  #addKeys() {
    const { colours } = this.data;
    addKey(colours.observed, "▪ observed formants");
    this.takes.forEach((take, n) => {
      addKey(colours.inputs[n], `━ ${this.takes.length > 1 ? take.name : "estimate"}`);
    });
    if (this.takes[0].measured) addKey(colours.measured, "○ ─ measured");
    addKey(colours.contact, "▬ contact");
    addKey("#666", "dotted, shaded or pale: a guess");
  }

  #listenToControls() {
    onPress("play", " ", () => (this.player.isPlaying ? this.#pause() : this.#play()));
    onPress("back", "ArrowLeft", () => this.#step(-1));
    onPress("forward", "ArrowRight", () => this.#step(1));
    onPress("in", "+", () => this.#zoom(2));
    onPress("out", "-", () => this.#zoom(0.5));
    onKey("=", () => this.#zoom(2));
    onKey("Home", () => this.#seek(this.whole.start));
    onKey("End", () => this.#seek(this.whole.end));
    onKey("Escape", () => this.loop && this.#toggleLoop(this.loop));
    onKey("l", () => {
      const label = this.takes[0].labels.find(({ end }) => this.time < end);
      if (this.loop ?? label) this.#toggleLoop(this.loop ?? label);
    });
    onChoice("speed", "s", () => this.#resume());
    onChoice("sound", "r", () => this.#resume());
    onChoice("align", "a", () => this.#align());
    byId("channels").addEventListener("change", () => this.#redraw());
    byId("pan").addEventListener("input", ({ target }) => {
      const { start, end } = this.whole;
      this.#look(start + target.valueAsNumber * (end - start - this.#length), this.#length);
    });
    // A button that was clicked would otherwise take the space bar for itself.
    addEventListener("click", ({ target, detail }) => {
      if (detail && target.matches("button")) byId("graphs").focus({ focusVisible: false });
    });
  }

  /** One pointer drags the cursor, and two pinch. */
  #listenToPointers() {
    const area = byId("graphs");
    const down = new Map();
    const xOf = (event) => event.clientX - area.getBoundingClientRect().left;
    area.addEventListener("pointerdown", (event) => {
      area.setPointerCapture(event.pointerId);
      down.set(event.pointerId, xOf(event));
      if (down.size === 1) this.#drag(xOf(event));
    });
    area.addEventListener("pointermove", (event) => {
      if (!down.has(event.pointerId)) return;
      const [x, before] = [xOf(event), down.get(event.pointerId)];
      const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
      down.set(event.pointerId, x);
      const apart = (from) => Math.max(Math.abs(from - other), 20);
      if (other === undefined) this.#drag(x);
      else this.#zoom(apart(x) / apart(before), this.graphs.toTime(other));
    });
    area.addEventListener("lostpointercapture", (event) => down.delete(event.pointerId));
    const onWheel = (event) => {
      event.preventDefault();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        this.#look(this.graphs.toTime(this.graphs.left + event.deltaX), this.#length);
      } else this.#zoom(2 ** (-event.deltaY / 200), this.graphs.toTime(xOf(event)));
    };
    area.addEventListener("wheel", onWheel, { passive: false });
  }

  #align() {
    this.takes.forEach((take, n) => {
      take.clock = makeClock(n ? this.data.warps[byId("align").value] : undefined);
    });
    this.#resume();
  }

  // ---- Playing

  #spanOf({ take, start, end }) {
    const shared = (time) => clamp(take.clock.toShared(time), this.whole.start, this.whole.end);
    return { start: shared(start), end: shared(end) };
  }

  #play() {
    const { take, sound } = this.#heard;
    const span = this.loop ? this.#spanOf(this.loop) : this.whole;
    if (this.time < span.start || this.time >= span.end - 1e-3) this.time = span.start;
    const [start, last, time] = [span.start, span.end, this.time].map(take.clock.toOwn);
    const speed = Number(byId("speed").value);
    const end = speed < 1 && !this.loop ? Math.min(last, time + LONGEST_SLOWED * speed) : last;
    this.player.play(sound, { start, end, time, speed, loops: !!this.loop && end > start });
    byId("play").textContent = "Pause";
    cancelAnimationFrame(this.request);
    const follow = () => {
      this.#move(take.clock.toShared(this.player.advance()));
      if (this.player.isPlaying) this.request = requestAnimationFrame(follow);
      else if (end < last - 0.01) this.#play();
      else this.#pause();
    };
    follow();
  }

  #pause() {
    this.player.stop();
    cancelAnimationFrame(this.request);
    byId("play").textContent = "Play";
  }

  /** After a change to what is heard. */
  #resume() {
    this.#redraw();
    if (this.player.isPlaying) this.#play();
  }

  #toggleLoop(label) {
    this.loop?.button.setAttribute("aria-pressed", false);
    this.loop = label === this.loop ? null : label;
    this.loop?.button.setAttribute("aria-pressed", true);
    this.#redraw();
    if (this.loop) this.#play();
    else this.#pause();
  }

  // ---- The cursor and the view

  #drag(x) {
    this.#seek(clamp(this.graphs.toTime(x), this.view.start, this.view.end));
  }

  #step(by) {
    const { time } = this.takes[0];
    const index = indexAt(time, this.time);
    const row = by > 0 ? Math.floor(index + 1e-6) + 1 : Math.ceil(index - 1e-6) - 1;
    this.#seek(time[clamp(row, 0, time.length - 1)]);
  }

  #seek(time) {
    this.#pause();
    this.#move(time);
  }

  #move(time) {
    this.time = clamp(time, this.whole.start, this.whole.end);
    this.#reveal(this.time);
    this.#showCursor();
  }

  #reveal(time) {
    if (time < this.view.start - 1e-9 || time > this.view.end + 1e-9) {
      this.#look(time - 0.1 * this.#length, this.#length);
    }
  }

  get #length() {
    return this.view.end - this.view.start;
  }

  #zoom(factor, about = clamp(this.time, this.view.start, this.view.end)) {
    const { start, end } = this.whole;
    const length = clamp(this.#length / factor, SHORTEST_VIEW, end - start);
    this.#look(about - ((about - this.view.start) * length) / this.#length, length);
  }

  #look(from, length) {
    const start = clamp(from, this.whole.start, this.whole.end - length);
    this.view = { start, end: start + length };
    this.#redraw();
  }

  #showCursor() {
    const { graphs, time, view, whole } = this;
    const moments = this.takes.map((take) => momentAt(take, time));
    this.heads.show(moments);
    byId("cursor").style.transform = `translateX(${graphs.toX(time)}px)`;
    byId("cursor").hidden = time < view.start - 1e-9;
    setAttributes(byId("graphs"), {
      "aria-valuemin": whole.start,
      "aria-valuemax": whole.end,
      "aria-valuenow": time.toFixed(4),
      "aria-valuetext": `${moments[0].detail} ${moments[0].label}`,
    });
  }

  #redraw() {
    const { graphs, view, whole } = this;
    const keys = [...byId("channels").querySelectorAll(":checked")].map((box) => box.value);
    const rooms = graphs.draw(view, keys, this.#heard.name);
    const place = (element, label, origin) => {
      const { start, end } = this.#spanOf(label);
      const [from, to] = [start, end].map((t) => graphs.toX(clamp(t, view.start, view.end)));
      Object.assign(element.style, { left: `${from - origin}px`, width: `${to - from}px` });
      return to - from;
    };
    this.takes.forEach((take, n) => {
      const { top, height } = rooms[n];
      const box = { top: `${top}px`, height: `${height}px`, left: `${graphs.left}px` };
      Object.assign(take.tier.style, box);
      for (const label of take.labels) {
        // A label shrinks to fit, down to what can be read. Zooming in shows the rest.
        const room = place(label.button, label, graphs.left) - 3;
        const fit = (0.8 * room) / graphs.pen.measureText(label.text).width;
        label.button.style.fontSize = `${clamp(fit, 0.6, 1.1)}rem`;
        label.button.style.color = fit < 0.5 ? "transparent" : "";
      }
    });
    byId("looped").hidden = !this.loop;
    if (this.loop) place(byId("looped"), this.loop, 0);
    const spare = whole.end - whole.start - this.#length;
    byId("pan").disabled = spare < 1e-6;
    byId("pan").value = spare < 1e-6 ? 0 : (view.start - whole.start) / spare;
    this.#showCursor();
  }
}
