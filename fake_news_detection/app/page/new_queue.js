// Upload a table and its pictures, and choose its columns.

import { post, upload } from "./api.js";
import { button, choice, count, div, el, field, fill, guarded, hint, say } from "./dom.js";

const ROLES = { text: "The post's text", image: "Its pictures' file names", id: "Its id" };

export function fileInputs(tableLabel) {
  const table = el("input", { type: "file" });
  const pictures = el("input", { type: "file", multiple: true });
  const element = div("row", field(tableLabel, table), field("Its pictures, if it has any", pictures));
  const uploadAll = async () => {
    if (!table.files.length) throw new Error("choose a table first");
    const total = count(pictures.files.length);
    const uploaded = await upload(pictures.files, (done) => say(`Uploading: ${count(done)} of ${total} pictures…`));
    return { table: (await upload(table.files))[0], pictures: uploaded };
  };
  return { element, table, uploadAll };
}

export function newQueueForm(onAdded) {
  const files = fileInputs("A table of up to 10,000 posts (CSV, Excel or JSON)");
  const columns = div("");
  const chosen = {};

  files.table.onchange = guarded(async () => {
    fill(columns);
    if (!files.table.files.length) return;
    const preview = await post("columns", { table: (await upload(files.table.files))[0] });
    const fields = Object.keys(ROLES).map((role) => columnField(role, preview, chosen));
    fill(columns, el("h3", {}, "Which column is which?"), div("row top", fields), start);
  });

  const start = button("Rank for review", null, "primary");
  start.onclick = guarded(async () => {
    start.disabled = true;
    try {
      const uploaded = await files.uploadAll();
      say("Reading the table…");
      const named = Object.fromEntries(Object.entries(chosen).filter(([, name]) => name));
      const { queue } = await post("queues", { ...uploaded, columns: named });
      say("Saved: the queue. It is ranked even if you close this page.", "saved");
      await onAdded(queue);
    } finally {
      start.disabled = false;
    }
  });
  return div("card form", el("h2", {}, "A new queue"), files.element, columns);
}

function columnField(role, preview, chosen) {
  const samples = div("samples");
  const showSamples = () => {
    chosen[role] = select.value;
    fill(samples, (preview.samples[select.value] ?? []).map(hint));
  };
  const options = [["", "(none)"], ...preview.columns.map((name) => [name, name])];
  const select = choice(options, preview.guess[role] ?? "", showSamples);
  showSamples();
  return div("grow", field(ROLES[role], select), samples);
}
