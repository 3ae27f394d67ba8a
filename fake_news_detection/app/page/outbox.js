// Marks wait here until the app has them, so that neither a lost connection nor a reload loses one.

import { kept, post } from "./api.js";
import { ask, badge, div, hint, joined, link, say, userText, when } from "./dom.js";

const PREFIX = "mark ";
const RETRY_MILLISECONDS = 1000;
const listeners = [];
let sending = null;

export const onSent = (listener) => listeners.push(listener);

// Oldest first. Each has a key of its own, since several tabs may be open.
export function waitingMarks() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.sort().map(kept.get).filter(Boolean);
}

export function addMark(mark) {
  const request = `${Date.now()}-${performance.now().toFixed(1).padStart(12, "0")}-${Math.random()}`;
  kept.set(PREFIX + request, { ...mark, request });
  say(`Saving: ${mark.summary}…`);
  sendMarks();
}

// Resolves once none is waiting.
export function sendMarks() {
  sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

async function sendAll() {
  for (let mark; ([mark] = waitingMarks()), mark; ) {
    let isSaved = false;
    try {
      isSaved = await sendAsking(`queues/${mark.queue}/marks`, mark, mark.reviewer);
      say(isSaved ? `Saved: ${mark.summary}.` : "The other verdict stays.", isSaved ? "saved" : "");
    } catch (error) {
      if (error.status !== 400) {
        say(`Not saved yet: ${error.message}. Marks waiting in this browser: ${waitingMarks().length}.`, "problem");
        await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
        continue;
      }
      await ask("A mark was not saved", hint(`${mark.summary}: ${error.message}. ${mark.note}`), "Close", null);
    }
    kept.set(PREFIX + mark.request, null);
    listeners.forEach((listener) => listener(mark, isSaved));
  }
}

// Resolves to false if someone else has judged the post, and the reviewer keeps their verdict.
export async function sendAsking(path, mark, name, accepted = []) {
  try {
    await post(path, { ...mark, accepted }, { "X-Reviewer": encodeURIComponent(name) });
    return true;
  } catch (error) {
    if (error.status !== 409) throw error;
    const shown = [hint(`You marked it ${mark.label}.`), error.verdicts.map(theirVerdict)];
    const isReplaced = await ask("Someone else has judged this", shown, "Replace with mine", "Keep theirs");
    if (isReplaced) return sendAsking(path, mark, name, error.verdicts.map((verdict) => verdict.token));
    // The rest of a group is still marked.
    const isFree = (_, place) => !error.verdicts.some((verdict) => verdict.key === mark.keys[place]);
    const rest = mark.keys ? { rows: mark.rows.filter(isFree), keys: mark.keys.filter(isFree) } : { rows: [] };
    mark.summary = `${rest.rows.length} of the group marked ${mark.label}`;
    return rest.rows.length > 0 && sendAsking(path, { ...mark, ...rest }, name);
  }
}

function theirVerdict(verdict) {
  const who = joined(verdict.reviewer ?? "an earlier reviewer", when(verdict.at));
  const heading = div("row", badge(verdict.label, verdict.label), who);
  return div("card", heading, userText(verdict.text.slice(0, 300)), verdict.note && hint(verdict.note), link(verdict.link));
}
