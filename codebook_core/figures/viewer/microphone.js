// The microphone's samples as they are, at whatever rate the browser gives, and their level.

import { add, byId } from "./elements.js";

const UNPROCESSED = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
const TOO_QUIET = 10 ** (-36 / 20); // a peak, as a share of full scale
const CLIPPED = 0.99;
const REMEMBERED = 2500; // ms for which a peak decides what the meter says
const LONGEST_STALL = 3000; // ms with no samples, after which the computer must have slept
const REFUSALS = {
  NotAllowedError:
    "The microphone was refused. Allow it, beside the address bar or in the computer's privacy settings, and press Listen.",
  NotFoundError: "No microphone was found. Plug one in, and press Listen.",
  OverconstrainedError: "That microphone is gone. Choose another, and press Listen.",
};
const UNUSABLE =
  "The microphone cannot be used. Close any program that holds it, and press Listen.";

// It runs on the audio thread, and passes on about 10 ms at a time.
const COLLECTOR = `registerProcessor("collector", class extends AudioWorkletProcessor {
  samples = [];
  process([[channel = []]]) {
    this.samples.push(...channel);
    if (this.samples.length > sampleRate / 120) {
      this.port.postMessage(Float32Array.from(this.samples.splice(0)));
    }
    return true;
  }
});`;

export class Microphone {
  #turn = 0; // counts starts and stops, so that an opening which was overtaken can tell
  #close = null;
  #when = { heard: 0, loud: 0, clipped: 0 }; // ms, by a clock that runs on through sleep

  /** `on` has `start(rate)`, `samples(array)`, `stop()` and `notice(text)`. */
  constructor(on) {
    this.on = on;
    byId("listen").addEventListener("click", () => (this.#close ? this.stop() : this.start()));
    byId("microphone").addEventListener("change", () => this.start());
    navigator.mediaDevices.addEventListener("devicechange", () => this.#list());
    setInterval(() => this.#hasStalled(), 1000);
  }

  get isOn() {
    return this.#close !== null;
  }

  async start(notice = "") {
    this.stop();
    const [turn, chosen] = [this.#turn, byId("microphone").value];
    this.on.notice(notice || "Allow this page to use the microphone.");
    const context = new AudioContext();
    let stream;
    const close = () => {
      for (const track of stream?.getTracks() ?? []) track.stop();
      context.close();
    };
    try {
      const audio = { ...UNPROCESSED, ...(chosen && { deviceId: { exact: chosen } }) };
      stream = await navigator.mediaDevices.getUserMedia({ audio });
      const code = new Blob([COLLECTOR], { type: "text/javascript" });
      await context.audioWorklet.addModule(URL.createObjectURL(code));
    } catch (error) {
      close();
      if (turn === this.#turn) this.on.notice(REFUSALS[error.name] ?? UNUSABLE);
      return this.#list();
    }
    if (turn !== this.#turn) return close();
    const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
    const collector = new AudioWorkletNode(context, "collector", mono);
    collector.port.onmessage = ({ data }) => turn === this.#turn && this.#take(data);
    context.createMediaStreamSource(stream).connect(collector);
    context.resume();
    const [track] = stream.getTracks();
    track.onended = () => this.stop("The microphone is gone. Plug it in again, and press Listen.");
    [this.#close, this.hasGiven, this.#when.heard] = [close, false, Date.now()];
    byId("listen").textContent = "Stop";
    this.on.notice(notice);
    this.on.start(context.sampleRate);
    this.#list(track.getSettings().deviceId);
  }

  stop(notice) {
    this.#turn += 1;
    this.#close?.();
    this.#close = null;
    this.on.stop();
    byId("listen").textContent = "Listen";
    byId("loudness").textContent = "off";
    byId("level").value = byId("level").min;
    if (notice) this.on.notice(notice);
  }

  #take(samples) {
    if (this.#hasStalled()) return;
    const [now, when] = [Date.now(), this.#when];
    const peak = samples.reduce((most, x) => Math.max(most, Math.abs(x)), 1e-6);
    [when.heard, this.hasGiven] = [now, true];
    if (peak > TOO_QUIET) when.loud = now;
    if (peak > CLIPPED) when.clipped = now;
    const isRecent = (time) => now - time < REMEMBERED;
    const word = isRecent(when.clipped) ? "clipped" : isRecent(when.loud) ? "good" : "too quiet";
    const shown = this.on.samples(samples) ? word : "not listening";
    if (byId("loudness").textContent !== shown) byId("loudness").textContent = shown;
    byId("level").value = Math.max(20 * Math.log10(peak), byId("level").value - 0.4);
  }

  #hasStalled() {
    if (!this.isOn || Date.now() - this.#when.heard < LONGEST_STALL) return false;
    if (!this.hasGiven) this.stop("No sound comes from the microphone. Press Listen.");
    else this.start("The sound stopped, perhaps while the computer slept. It is listening again.");
    return true;
  }

  async #list(chosen = byId("microphone").value) {
    const devices = await navigator.mediaDevices.enumerateDevices();
    const list = byId("microphone");
    list.replaceChildren();
    for (const { deviceId, label } of devices.filter(({ kind }) => kind === "audioinput")) {
      const option = add(list, "option", { value: deviceId }, label || "Microphone");
      option.selected = deviceId === chosen;
    }
    list.hidden = !list.length;
  }
}
