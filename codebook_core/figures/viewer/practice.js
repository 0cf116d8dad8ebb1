// The lesson: what is to be said, the attempts and their verdicts, and saving them.
// The page keeps all that it is sent, so that nothing is lost if the server stops.

import { add, byId, download } from "./elements.js";
import { toBytes } from "./unpack.js";

const LARGEST_LIST = 300_000; // bytes
const ENDINGS = { page: ".html", silentPage: " without voice.html", wav: ".wav", h5: ".h5" };

const LARGER_MOUTHS = `<style>@media (orientation: landscape) {
  body[data-inputs="2"] main { grid-template-columns: minmax(0, 8fr) minmax(0, 5fr) }
}</style>`;

const isDoubtful = ({ verdicts }) => verdicts.every((verdict) => verdict.isDoubtful);

/** The verdict that is shown, as a last paragraph for a saved page. */
function verdictAsHtml() {
  const paragraph = document.createElement("p");
  const parts = document.querySelectorAll("#outcome, #differences li, #caution");
  paragraph.textContent = Array.from(parts, (part) => part.textContent).join(" ");
  return paragraph.outerHTML;
}

function toBase64(file) {
  return new Promise((done) => {
    const reader = new FileReader();
    reader.onload = () => done(reader.result.split(",")[1] ?? "");
    reader.readAsDataURL(file);
  });
}

export class Practice {
  attempts = [];
  task = null; // the text and language that are being practised
  target = null; // its page, and whether it is a teacher's voice
  chosen = null; // the attempt that is shown
  ticked = []; // those that are to be compared

  /** `ask` sends the server a request, and `notice` tells the user. */
  constructor({ languages, longestText }, ask, notice) {
    Object.assign(this, { ask, notice });
    for (const [name, value] of languages) add(byId("language"), "option", { value }, name);
    byId("text").maxLength = longestText;
    const on = (id, event, action) => byId(id).addEventListener(event, action);
    on("task", "submit", (event) => {
      event.preventDefault();
      this.practise();
    });
    on("language", "change", () => this.practise());
    on("words", "change", () => this.#takeWord(0));
    on("next", "click", () => this.#takeWord(1));
    on("load", "click", () => byId("file").click());
    on("file", "change", ({ target }) => this.#readList(target));
    on("target", "click", () => this.#showTarget());
    on("voice", "click", () => this.#toggleVoice());
    on("keep", "change", ({ target }) => this.#save(target));
  }

  get isPlaying() {
    return byId("result").contentDocument?.body?.hasAttribute("data-playing");
  }

  /** How many attempts have come whole, from the first on. */
  get count() {
    const lacking = this.attempts.findIndex((attempt) => !attempt?.files);
    return lacking < 0 ? this.attempts.length : lacking;
  }

  /** What was typed. With nothing typed, the page only watches. */
  practise() {
    const task = { text: byId("text").value.trim(), language: byId("language").value };
    this.notice("");
    this.ask("practise", task);
    [this.task, this.chosen] = [null, null]; // until the server has read it
    document.body.toggleAttribute("data-practising", !!task.text || this.attempts.length > 0);
    this.#say(
      task.text ? `“${task.text}” is not being practised yet.` : "Type a word to practise.",
    );
  }

  #listWords(words) {
    byId("words").replaceChildren();
    for (const word of words) add(byId("words"), "option", {}, word);
    for (const id of ["words", "next"]) byId(id).hidden = words.length < 2;
  }

  #takeWord(further) {
    const list = byId("words");
    list.selectedIndex = (list.selectedIndex + further) % list.length;
    byId("text").value = list.value;
    this.practise();
  }

  async #readList(input) {
    const [file] = input.files;
    if (file.size > LARGEST_LIST) this.notice(`${file.name} is too large for a word list.`);
    else this.ask("read list", { name: file.name, file: await toBase64(file) });
    input.value = "";
  }

  #toggleVoice() {
    if (!this.task) return;
    const isVoice = this.target.isVoice || this.awaitsTeacher;
    this.ask("practise", { ...this.task, target: isVoice ? "by rule" : "next attempt" });
  }

  // ---- What the server sends

  /** The lesson goes on where it was, even if the page has been loaded again. */
  onWelcome({ words, text, language }) {
    this.#listWords(words);
    byId("words").selectedIndex = Math.max(words.indexOf(text), 0);
    [byId("text").value, byId("language").value] = [text, language];
    this.practise();
  }

  onWords({ words }) {
    this.#listWords(words);
    this.#takeWord(0);
  }

  onTarget({ text, language, awaitsTeacher, ...target }) {
    Object.assign(this, { task: { text, language }, target, awaitsTeacher });
    this.#showTarget();
  }

  onAttempt(attempt) {
    const { number, name, text, heard, verdicts, isTarget } = attempt;
    if (this.attempts[number]) return;
    this.attempts[number] = attempt;
    const item = add(byId("attempts"), "span");
    const label = `Compare ${name}`;
    attempt.box = add(item, "input", { type: "checkbox", "aria-label": label, title: label });
    attempt.box.addEventListener("change", () => this.#tick(attempt));
    const wrong = `/${heard}/${isDoubtful(attempt) ? "?" : ""}`;
    const mark = isTarget ? "♪" : verdicts.length ? wrong : `✓${attempt.unsure ? "?" : ""}`;
    attempt.button = add(item, "button", { type: "button" }, `${number + 1}. ${text} ${mark}`);
    attempt.button.addEventListener("click", () => this.#showAttempt(attempt));
    byId("attempts").scrollLeft = byId("attempts").scrollWidth;
    this.#showAttempt(attempt);
  }

  onPage({ number, page }) {
    const attempt = this.attempts[number];
    attempt.page ??= page;
    if (attempt === this.chosen) this.#display(attempt.page);
    if (!attempt.isTarget || attempt.text !== this.task?.text) return;
    Object.assign(this, { target: { page, isVoice: true }, awaitsTeacher: false });
    this.#nameVoiceButton();
  }

  onFiles({ number, table, ...files }) {
    [this.attempts[number].files, this.table] = [files, table];
    byId("keep").disabled = false;
  }

  onComparison({ numbers, page, silentPage }) {
    const pair = numbers.map((number) => this.attempts[number]);
    const lines = pair.map(({ name, text, heard }) => `${name}, “${text}”: heard as /${heard}/`);
    const name = pair.map((attempt) => attempt.name).join(" beside ");
    this.#say(name, lines);
    this.#choose({ name, text: "", page, files: { silentPage } });
    this.#display(page);
  }

  // ---- Showing and saving

  #say(outcome, lines = []) {
    byId("outcome").textContent = outcome;
    byId("differences").replaceChildren();
    for (const line of lines) add(byId("differences"), "li", {}, line);
  }

  /** A new frame each time, so that the browser's Back button gets no history of them. */
  #display(page) {
    const frame = byId("result").cloneNode();
    frame.srcdoc = page + LARGER_MOUTHS;
    byId("result").replaceWith(frame);
  }

  #choose(chosen) {
    this.chosen = chosen;
    document.body.toggleAttribute("data-practising", true);
    this.attempts.forEach((x) => void x.button.setAttribute("aria-pressed", x === chosen));
    this.#nameVoiceButton();
  }

  #nameVoiceButton() {
    const isVoice = this.target?.isVoice || this.awaitsTeacher;
    byId("voice").textContent = isVoice ? "Use the model's target" : "Use my voice as the target";
  }

  #showTarget() {
    if (!this.task) return;
    const { text } = this.task;
    if (this.awaitsTeacher) this.#say(`Teacher: say “${text}”. It will be the target.`);
    else this.#say(`Say “${text}”.`, ["Play the target, slowly if you like, and then speak."]);
    this.#choose(null);
    this.#display(this.target.page);
  }

  #showAttempt(attempt) {
    const { name, text, heard, verdicts, unsure, isTarget, page } = attempt;
    const again = `Not sure of ${unsure}, though. Say it again, clearly.`;
    const lines = verdicts.map(({ text, advice }) => `${text}. Try this: ${advice}.`);
    const sounded = isDoubtful(attempt) ? "may have sounded" : "sounded";
    const doubt = verdicts.length ? [`It ${sounded} like /${heard}/. If so, record it again.`] : [];
    this.notice("");
    if (isTarget) this.#say(`This voice is the target for “${text}”. Now the learner.`, doubt);
    else if (lines.length) this.#say(`${name}: “${text}” ${sounded} like /${heard}/.`, lines);
    else this.#say(`${name}: no difference from “${text}” was heard.`, unsure ? [again] : []);
    this.#choose(attempt);
    if (page) this.#display(page);
  }

  /** The two that were ticked last are compared. */
  #tick(attempt) {
    this.ticked = [...this.ticked, attempt].filter(({ box }) => box.checked);
    if (this.ticked.length > 2) this.ticked.shift().box.checked = false;
    const numbers = this.ticked.map(({ number }) => number).sort((a, b) => a - b);
    if (numbers.length === 2) this.ask("compare", { numbers });
  }

  #save(list) {
    const [kind, attempt] = [list.value, this.chosen];
    list.value = "";
    if (kind === "table") return download("lesson.csv", toBytes(this.table));
    const content = kind === "page" ? attempt?.page : attempt?.files?.[kind];
    if (!content) return this.notice("Choose one attempt from the list, and save again.");
    const name = `${attempt.name} ${attempt.text.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")}`;
    const file = ENDINGS[kind].endsWith("html") ? content + verdictAsHtml() : toBytes(content);
    return download(name.slice(0, 60).trim() + ENDINGS[kind], file);
  }
}
