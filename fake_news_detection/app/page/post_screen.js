// Check one post. A mark is on the post that is shown, and any change to the inputs takes that off the screen.

import { post, reviewer, upload } from "./api.js";
import { button, div, el, field, fill, guarded, hint, say } from "./dom.js";
import { sendAsking } from "./outbox.js";
import { adviceView, postView, reasonsView } from "./result.js";

export function postScreen(screen) {
  const text = el("textarea", { rows: 5, dir: "auto" });
  const pictures = el("input", { type: "file", multiple: true });
  const result = el("div", { id: "result" });
  let checked = null;
  let inputs = 0;

  function forget() {
    inputs += 1;
    checked = null;
    fill(result, hint("Paste a text, choose pictures, or both, and press Check."));
  }

  // A new text is a new post, so the last one's pictures go. Mending a word keeps them.
  text.onbeforeinput = () => {
    const replacesAll = text.selectionEnd - text.selectionStart === text.value.length;
    if (checked?.text && replacesAll) pictures.value = "";
    if (replacesAll) checked = null;
  };
  text.oninput = () => {
    const last = checked;
    forget();
    checked = last;
  };
  pictures.onchange = forget;

  // `asked` says which inputs it is for. If they have changed meanwhile, nothing is shown.
  async function check(given, asked) {
    const view = await post("post/check", given);
    if (asked !== inputs) return;
    checked = given;
    const note = el("input", { placeholder: "A note, kept with the verdict", ariaLabel: "Note" });
    const marks = ["fake", "real"].map((label) => {
      return button(`Mark ${label}`, guarded(() => mark(given, asked, label, note.value)), `${label} primary`);
    });
    const reasons = reasonsView(view, () => check(given, asked));
    fill(result, adviceView(view), postView(view), div("controls", note, div("row", marks)), div("reasons", reasons));
  }

  async function mark(given, asked, label, note) {
    const isSaved = await sendAsking("post/mark", { ...given, label, note }, reviewer.name);
    say(isSaved ? `Saved: marked ${label}.` : "The other verdict stays.", isSaved ? "saved" : "");
    await check(given, asked);
  }

  const checkInputs = async () => {
    forget();
    fill(result, hint("Checking…"));
    try {
      const [written, asked] = [text.value, inputs];
      const uploaded = await upload(pictures.files);
      await check({ text: written, pictures: uploaded.map(([, digest]) => digest) }, asked);
    } catch (error) {
      fill(result, div("advice problem", el("h2", {}, "Not checked"), el("p", {}, error.message)));
    }
  };
  const clear = () => {
    text.value = pictures.value = "";
    forget();
  };

  const buttons = div("row", button("Check", checkInputs, "primary"), button("Clear", clear));
  fill(screen, div("columns", div("card form", field("Post", text), field("Pictures", pictures), buttons), result));
  forget();
  return () => text.focus();
}
