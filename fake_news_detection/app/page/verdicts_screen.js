// The memory's verdicts: search, import, edit, remove, undo and history.

import { get, post } from "./api.js";
import { ask, button, choice, count, div, el, field, fill, fold, guarded, hint, joined, link, say, userText, when } from "./dom.js";
import { fileInputs } from "./new_queue.js";
import { verdictBadge, verdictPicture } from "./result.js";

const FIELDS = { title: "Fact-check's title", rating: "Rating", publisher: "Publisher", link: "Link", date: "Date", note: "Note" };
const LABELS = [["fake", "fake"], ["real", "real"], ["", "as the rating says"]];

export function verdictsScreen(screen) {
  const words = el("input", { type: "search", placeholder: "Words, a link, a name or an id", ariaLabel: "Search" });
  const found = el("div", { id: "verdicts" });
  const steps = el("div", { id: "steps" });
  const report = div("");
  const files = fileInputs("A table of verdicts, or published fact-checks");

  async function search(start = 0) {
    const page = await get("verdicts", { words: words.value, start });
    const later = button("More", guarded(() => (later.remove(), search(start + page.verdicts.length))));
    const similar = page.similar.length > 0 && [el("h3", {}, "The nearest in meaning"), page.similar.map(verdictView)];
    const total = hint(`The memory has ${count(page.total)} verdicts.${page.verdicts.length ? "" : " None is a match."}`);
    fill(found, start ? [...found.children] : total, page.verdicts.map(verdictView), page.has_more && later, similar);
  }

  async function refresh() {
    await search();
    const actions = await get("actions");
    fill(steps, actions.length ? actions.map(actionView) : hint("Nothing has been done yet."));
  }

  const change = (path, body, message) => async () => {
    await post(path, body);
    say(message, "saved");
    await refresh();
  };

  function verdictView(verdict) {
    const remove = change("verdicts/remove", { id: verdict.id }, "Saved: the verdict is removed. Undo brings it back.");
    const buttons = [
      button("Edit", guarded(() => edit(verdict))),
      button("History", guarded(() => showHistory(verdict))),
      button("Remove", guarded(remove)),
    ];
    const pictures = Array.from({ length: verdict.pictures }, (_, place) => verdictPicture(verdict.id, place));
    return div("card check", div("grow", fieldsView(verdict), div("row", buttons)), div("pictures", pictures));
  }

  async function edit(verdict, problem = null) {
    const inputs = { label: choice(LABELS, verdict.label ?? ""), text: el("textarea", { value: verdict.text, rows: 3 }) };
    Object.keys(FIELDS).forEach((name) => (inputs[name] = el("input", { value: verdict[name] ?? "" })));
    // The reason for one verdict is none for its opposite.
    inputs.label.onchange = () => inputs.note.value === verdict.note && (inputs.note.value = "");
    const labels = { label: "Verdict", text: "Post or claim", ...FIELDS };
    const form = Object.entries(inputs).map(([name, input]) => field(labels[name], input));
    if (!(await ask("Edit the verdict", [problem && div("advice problem", problem), form], "Save"))) return;
    const fields = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value || null]));
    try {
      await change("verdicts/edit", { id: verdict.id, as_of: verdict.added_at, fields }, "Saved: the verdict.")();
    } catch (error) {
      await edit({ ...verdict, ...fields }, error.message); // With what was typed.
    }
  }

  async function showHistory(verdict) {
    const earlier = await get("verdicts/history", { id: verdict.id });
    const ending = (one) => hint(`Replaced by ${one.replaced_by}, ${when(one.replaced_at)}`);
    const cards = earlier.map((one) => div("card", fieldsView(one), ending(one)));
    await ask("Earlier verdicts", cards.length ? cards : hint("This verdict has had no other."), "Close", null);
  }

  function actionView(action) {
    const undo = guarded(change("actions/undo", { action: action.number }, `Undone: ${action.summary}.`));
    const about = div("grow", action.summary, hint(joined(action.reviewer, when(action.at))));
    return div("row step", about, action.is_undone ? hint("undone") : button("Undo", undo, "quiet"));
  }

  const add = guarded(async () => {
    const uploaded = await files.uploadAll();
    say("Importing. A large file takes some minutes…");
    const { changed, unchanged, remarks } = await post("verdicts/import", uploaded);
    say(`Saved: ${count(changed)} verdicts added or replaced, ${count(unchanged)} unchanged.`, "saved");
    fill(report, remarks.map(hint));
    await refresh();
  });

  const submit = guarded((event) => (event.preventDefault(), search()));
  const searchForm = el("form", { className: "row search", onsubmit: submit }, words, el("button", {}, "Search"));
  const columnsHint = hint("It needs the columns text or image, and label or rating. It may have title, link, note and id.");
  const importForm = div("card form", fold("Import verdicts", columnsHint, files.element, button("Import", add, "primary")), report);
  const side = div("", importForm, div("card", el("h2", {}, "Latest steps"), steps));
  fill(screen, div("columns wide-first", div("", searchForm, found), side));
  return refresh;
}

function fieldsView(verdict) {
  const about = joined(verdict.publisher, verdict.date, verdict.added_by && `added by ${verdict.added_by}`);
  return [
    div("row", verdictBadge(verdict), hint(about)),
    verdict.title && el("h3", { dir: "auto" }, verdict.title),
    verdict.text && userText(verdict.text.slice(0, 600)),
    verdict.image_text && hint(`In its picture: ${verdict.image_text.slice(0, 300)}`),
    verdict.note && el("p", { dir: "auto" }, `Note: ${verdict.note}`),
    link(verdict.link),
    verdict.warnings?.map(hint),
  ];
}
