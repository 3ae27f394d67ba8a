// The reviewer's name, and which screen is shown.

import { get, kept, reviewer } from "./api.js";
import { ask, el, field, guarded, hint } from "./dom.js";
import { learningScreen } from "./learning_screen.js";
import { sendMarks } from "./outbox.js";
import { postScreen } from "./post_screen.js";
import { queueScreen } from "./queue_screen.js";
import { verdictsScreen } from "./verdicts_screen.js";

const SCREENS = { queue: queueScreen, post: postScreen, verdicts: verdictsScreen, learning: learningScreen };
const screenOf = (name) => document.querySelector(`#${name}-screen`);
const onShown = {};

async function askName(canCancel) {
  const input = el("input", { required: true, maxLength: 80, pattern: ".*\\S.*", value: reviewer.name ?? "" });
  const content = [field("Your name", input), hint("It is kept with each of your marks.")];
  const isGiven = await ask("Who is reviewing?", content, "Start", canCancel ? "Cancel" : null);
  if (isGiven) kept.set("reviewer", input.value.trim());
  return isGiven;
}

async function showScreen() {
  const shown = Object.hasOwn(SCREENS, location.hash.slice(1)) ? location.hash.slice(1) : "queue";
  for (const name in SCREENS) {
    screenOf(name).hidden = name !== shown;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = String(name === shown);
  }
  onShown[shown] ??= SCREENS[shown](screenOf(shown));
  await onShown[shown]();
}

async function start() {
  const login = (await get("login")).name;
  while (!login && !kept.get("reviewer")) await askName(false);
  reviewer.name = login ?? kept.get("reviewer");
  const rename = async () => (await askName(true)) && location.reload();
  Object.assign(document.querySelector("#reviewer"), { textContent: reviewer.name, disabled: Boolean(login), onclick: rename });
  window.onhashchange = guarded(showScreen);
  sendMarks();
  await showScreen();
}

guarded(start)();
