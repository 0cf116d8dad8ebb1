// Keys, buttons, lists and panels.

import { add, byId } from "./elements.js";

const REPEATING = /^(Arrow.+|[-+=])$/; // the keys that act again while they are held
const actions = new Map(); // by key, in lower case
const panels = [];
let isTabbing = false; // only then does a control keep the keys that it can use

/** `about` is for the list of keys, which shows the key as `shown`. */
export function onKey(key, action, about = "", shown = key.toUpperCase()) {
  actions.set(key.toLowerCase(), action);
  if (about) explain(shown, about);
}

export function explain(what, about) {
  add(byId("keys"), "dt", {}, what);
  add(byId("keys"), "dd", {}, about);
}

export function onPress(id, key, action, ...help) {
  byId(id).addEventListener("click", action);
  onKey(key, action, ...help);
}

/** Its key chooses the next of the list. A list with nothing to choose between has no key. */
export function onChoice(id, key, action, about) {
  const list = byId(id);
  list.disabled = list.length < 2;
  if (list.disabled) return;
  list.addEventListener("change", action);
  const next = () => {
    list.selectedIndex = (list.selectedIndex + 1) % list.length;
    action();
  };
  onKey(key, next, about);
}

function setOpen(button, isOpen) {
  button.setAttribute("aria-expanded", isOpen);
  byId(button.getAttribute("aria-controls")).hidden = !isOpen;
}

const openPanel = () => panels.find((button) => button.getAttribute("aria-expanded") === "true");

/** A button that opens the panel which it controls, and closes any other. */
export function onPanel(id, key, about) {
  const button = byId(id);
  const toggle = () => {
    const open = openPanel();
    for (const each of panels) setOpen(each, each === button && each !== open);
    if (isTabbing) document.querySelector(".panel:not([hidden]) input")?.focus();
  };
  panels.push(button);
  setOpen(button, false);
  onPress(id, key, toggle, about);
}

/** `stage` has the focus whenever no control was reached by Tab. */
export function listen(stage) {
  const focusStage = () => stage.focus({ focusVisible: false, preventScroll: true });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    isTabbing ||= key === "Tab";
    const isOwn =
      (key === " " && target.matches("button, select, [type=checkbox]")) ||
      (/^(Arrow|Home|End)/.test(key) && target.matches("select, [type=range]"));
    if (event.ctrlKey || event.metaKey || event.altKey || (isOwn && isTabbing)) return;
    const open = key === "Escape" && openPanel();
    const action = open ? () => setOpen(open, false) : actions.get(key.toLowerCase());
    if (!action) return;
    event.preventDefault();
    if (event.repeat && !REPEATING.test(key)) return;
    if (isOwn) focusStage();
    else if (open && isTabbing) open.focus();
    action(event);
  });
  const onDown = (event) => {
    isTabbing = false;
    const open = openPanel();
    if (open && !event.target.closest(".panel, [aria-controls]")) setOpen(open, false);
  };
  addEventListener("pointerdown", onDown, { capture: true });
  addEventListener("change", () => isTabbing || focusStage());
}
