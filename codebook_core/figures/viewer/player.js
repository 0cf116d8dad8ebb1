// Sound, whose own clock moves the cursor while it plays.

import { toBytes } from "./unpack.js";

const RATE = 24000;
const GRAIN = 720; // samples: two periods of the lowest voice
const SLACK = 160; // samples by which a grain may move, to continue the one before
const PATIENCE = 0.5; // s for a loudspeaker to start, after which the cursor moves without one
const FADE = 72; // samples at each end, without which a loop would tick

/** The samples from the sound's start, which the click in its lead-in marks. */
export async function decode(sound) {
  const context = new OfflineAudioContext(1, 1, RATE);
  const all = (await context.decodeAudioData(toBytes(sound.mp3).buffer)).getChannelData(0);
  const lead = all.subarray(0, Math.round(((sound.clickAt + sound.leadIn) / 2) * RATE));
  const click = lead.indexOf(lead.reduce((a, b) => Math.max(a, b)));
  const first = click + Math.round((sound.leadIn - sound.clickAt) * RATE);
  return all.subarray(first, first + Math.round(sound.duration * RATE));
}

export async function toPlayersRate(samples, sampleRate) {
  const buffer = new AudioBuffer({ length: samples.length, sampleRate });
  buffer.copyToChannel(samples, 0);
  const context = new OfflineAudioContext(1, Math.ceil(buffer.duration * RATE), RATE);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  source.start();
  return (await context.startRendering()).getChannelData(0);
}

/** Part of the samples, slowed by repeating grains, which keeps pitch and formants (WSOLA). */
function excerpt(samples, first, count, speed) {
  const at = (i) => (i >= 0 && i < samples.length ? samples[i] : 0);
  const out = new Float32Array(Math.max(Math.round(count / speed), 1));
  const hop = GRAIN / 2;
  const taper = Float32Array.from(
    { length: GRAIN },
    (_, i) => Math.sin((Math.PI * i) / GRAIN) ** 2,
  );
  let last = first - GRAIN;
  for (let middle = 0; middle < out.length + hop; middle += hop) {
    const due = first + Math.round(middle * speed) - hop;
    let [from, best] = [due, 0];
    for (let tried = due - SLACK; speed < 1 && tried <= due + SLACK; tried += 4) {
      let likeness = 0;
      for (let i = 0; i < hop; i += 4) likeness += at(tried + i) * at(last + hop + i);
      if (likeness > best) [from, best] = [tried, likeness];
    }
    for (let i = Math.max(hop - middle, 0); i < GRAIN && middle - hop + i < out.length; i++) {
      out[middle - hop + i] += taper[i] * at(from + i);
    }
    last = from;
  }
  for (let i = 0; i < Math.min(FADE, out.length); i++) {
    out[i] *= i / FADE;
    out[out.length - 1 - i] *= i / FADE;
  }
  return out;
}

export class Player {
  #context;
  #asked;
  #now = null;

  get isPlaying() {
    return this.#now !== null;
  }

  /** Plays from `time` to `end`, and if it loops, then from `start`. All on the sound's clock. */
  play(sound, { start, end, time, speed, loops }) {
    this.stop();
    this.#context ??= new AudioContext();
    this.#context.resume();
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // despite a mute switch
    const from = loops ? start : time;
    const first = Math.round((from - sound.start) * RATE);
    const samples = excerpt(sound.samples, first, (end - from) * RATE, speed);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer, loop: loops });
    source.connect(this.#context.destination);
    source.start(0, (time - from) / speed);
    this.#now = { source, start, end, time, speed, loops, began: this.#context.currentTime };
    this.#asked = performance.now();
  }

  stop() {
    this.#now?.source.stop();
    this.#now = null;
  }

  /** The time that is now heard. It stops the player at the end. */
  advance() {
    const { start, end, time, speed, loops, began } = this.#now;
    const { state, currentTime, outputLatency = 0 } = this.#context;
    const waited = (performance.now() - this.#asked) / 1000 - PATIENCE;
    const elapsed = state === "running" ? currentTime - began - outputLatency : waited;
    const reached = time + speed * Math.max(elapsed, 0);
    if (reached < end) return reached;
    if (loops) return start + ((reached - start) % (end - start));
    this.stop();
    return end;
  }
}
