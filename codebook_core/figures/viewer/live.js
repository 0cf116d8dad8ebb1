// The page that listens: it joins the microphone, the server, the pictures and the lesson.

import { byId } from "./elements.js";
import { Microphone } from "./microphone.js";
import { Practice } from "./practice.js";
import { unpack } from "./unpack.js";
import { Watch } from "./watch.js";

const SECOND_TAB = 4001; // the code with which the server turns a page away
const RETRY = 1000; // ms between tries to connect
const ECHO = 300; // ms for which a sound that the page played may still be in the room
const LONGEST_LAG = 1.5; // s
const BEHIND = "This computer is behind the sound. Nothing is lost: pause for a moment.";
const ELSEWHERE = "This lesson is open in another tab. Close that one to go on here.";
const STOPPED =
  "vtcodebook live has stopped, or cannot be reached. The attempts here can still be seen and saved.";

const lesson = await unpack(JSON.parse(byId("data").textContent));
let socket = null; // while the server has this page as its own
let isStreaming = false; // frames that come before the server confirms a new stream are the old one's
let wantsSound = true; // whether to listen as soon as the server is there
let isSending = false; // whether the last samples went to the server
let playedAt = -ECHO;

function notify(text) {
  byId("notice").textContent = text;
}

function ask(request, details) {
  if (socket) socket.send(JSON.stringify({ do: request, ...details }));
  else notify(STOPPED);
}

/** The server must not wait for the silence that would end an attempt. */
function breakOff() {
  if (isSending && socket) ask("break off");
  isSending = false;
}

const watch = new Watch(lesson);
const practice = new Practice(lesson, ask, notify);
const microphone = new Microphone({
  notice: notify,
  stop: breakOff,
  start(rate) {
    isStreaming = false;
    watch.begin(rate);
    ask("listen", { rate });
  },
  /** Returns whether they were taken. The page's own sounds must not count as attempts. */
  samples(samples) {
    if (practice.isPlaying || watch.player.isPlaying) playedAt = performance.now();
    if (watch.isPaused || performance.now() - playedAt < ECHO) {
      breakOff();
      return false;
    }
    isSending = true;
    socket.send(samples);
    watch.addSound(samples);
    if (watch.lag > LONGEST_LAG) notify(BEHIND);
    else if (byId("notice").textContent === BEHIND) notify("");
    return true;
  },
});

const handlers = {
  welcome(task, own) {
    socket = own;
    byId("listen").disabled = false;
    practice.onWelcome(task);
    ask("catch up", { has: practice.count });
    notify("");
    if (wantsSound) microphone.start();
  },
  listening() {
    isStreaming = true;
  },
  frames: (message) => isStreaming && watch.addFrames(message),
  problem: ({ text }) => notify(text),
  words: (message) => practice.onWords(message),
  target(message) {
    watch.setPaused(false);
    practice.onTarget(message);
  },
  attempt: (message) => practice.onAttempt(message),
  page: (message) => practice.onPage(message),
  files: (message) => practice.onFiles(message),
  comparison: (message) => practice.onComparison(message),
};

function connect() {
  const own = new WebSocket(`ws://${location.host}${location.pathname}`);
  let handled = Promise.resolve(); // one message at a time, in order
  own.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    handled = handled.then(() => handlers[message.kind](message, own)).catch(reportError);
  };
  own.onclose = ({ code }) => {
    if (socket) wantsSound = microphone.isOn;
    socket = null;
    byId("listen").disabled = true;
    microphone.stop(code === SECOND_TAB ? ELSEWHERE : STOPPED);
    setTimeout(connect, RETRY);
  };
}

// With no server, this page has the only copy of the attempts.
addEventListener("beforeunload", (event) => {
  if (!socket && practice.attempts.length) event.preventDefault();
});
connect();
