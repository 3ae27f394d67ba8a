// A post with its result, as the queue and the one-post screen show it.

import { post } from "./api.js";
import { badge, button, div, el, fold, guarded, hint, joined, link, percent, say, table, userText, when } from "./dom.js";

const CHECKS_SHOWN = 3;
const CHANGES = { altered: "changed", added: "added", reframed: "the checked picture" };

export function adviceView(view) {
  return div(`advice ${view.tone}`, el("h2", {}, view.headline), el("p", {}, view.why));
}

export function postView(view) {
  const boxes = boxedCheck(view)?.boxes ?? [];
  const pictures = view.pictures.map((digest, place) => pictureView(digest, boxes.filter((box) => box.image === place)));
  const words = view.result?.image_text;
  return div("post", view.text && userText(view.text), div("pictures", pictures), words && fold("Words in its picture", userText(words)));
}

// `onChange` runs after a verdict was removed.
export function reasonsView(view, onChange) {
  const checks = view.checks.map((check) => checkView(check, check === boxedCheck(view)));
  const more = checks.slice(CHECKS_SHOWN);
  return [
    view.verdicts.map((verdict) => ownVerdictView(verdict, onChange)),
    checks.slice(0, CHECKS_SHOWN),
    more.length > 0 && fold(`${more.length} more verdicts`, more),
    view.result?.warnings.map(hint),
    view.result && !view.result.error && fold("What the model saw", modelView(view.result)),
    view.cells && fold("The row's other cells", table(Object.entries(view.cells).map(([name, cell]) => [name, asText(cell)]))),
  ];
}

export function verdictPicture(id, place = 0) {
  const src = `api/verdicts/picture?${new URLSearchParams({ id, place })}`;
  return el("img", { src, alt: "", className: "thumbnail", onerror: (event) => event.target.remove() });
}

export function verdictBadge(verdict) {
  const isPlain = !verdict.rating || verdict.rating.toLowerCase() === verdict.label;
  return badge(verdict.label ?? "unsure", isPlain ? verdict.label : joined(verdict.label, `rated ${verdict.rating}`));
}

function pictureView(digest, boxes) {
  const frames = boxes.map(({ change, box: [left, top, right, bottom] }) => {
    const frame = el("span", { className: `frame ${change}`, title: CHANGES[change] });
    const sides = { left, top, width: right - left, height: bottom - top };
    Object.entries(sides).forEach(([side, share]) => (frame.style[side] = `${100 * share}%`));
    return frame;
  });
  const src = `api/uploads/${digest}`;
  return el("a", { className: "picture", href: src, target: "_blank" }, el("img", { src, alt: "The post's picture" }), frames);
}

function ownVerdictView(verdict, onChange) {
  const remove = guarded(async () => {
    await post("verdicts/remove", { id: verdict.id });
    say("Saved: the verdict is removed. Undo brings it back.", "saved");
    await onChange();
  });
  const heading = [badge(verdict.label, verdict.label), joined(verdict.reviewer, when(verdict.at))];
  const removal = verdict.id && button("Remove this verdict", remove, "quiet");
  return div("card own", div("row", heading, removal), verdict.note && userText(verdict.note), link(verdict.link));
}

// The one whose changes are drawn on the post's pictures.
const boxedCheck = (view) => view.checks.find((check) => check.boxes?.length);

function checkView(check, isBoxed) {
  const isChanged = isBoxed && check.boxes.some((box) => box.change !== "reframed");
  const details = div(
    "grow",
    div("row", verdictBadge(check), hint(joined(check.publisher ?? check.added_by, check.date))),
    check.title && el("h3", { dir: "auto" }, check.title),
    check.text && userText(check.text.slice(0, 600)),
    hint(`This post ${check.standing}.`),
    check.differences?.slice(0, 5).map(differenceView),
    isChanged && el("p", { className: "difference" }, "The boxes on the post's picture show what has changed."),
    check.note && el("p", { dir: "auto" }, `Note: ${check.note}`),
    link(check.link),
  );
  return div("card check", details, verdictPicture(check.id));
}

function differenceView({ verdict, post }) {
  const both = `It has “${post}” where the checked post has “${verdict}”.`;
  const sentence = verdict && post ? both : post ? `It adds “${post}”.` : `It leaves out “${verdict}”.`;
  return el("p", { className: "difference" }, sentence);
}

function modelView(result) {
  const views = { ...result.views, ...(result.wording && { wording: result.wording }) };
  const rows = Object.entries(views).map(([name, view]) => [`from the ${name} alone`, percent(view.fake_probability)]);
  const neighbours = (result.neighbours ?? []).map((one) => [`linked to training post ${one.id}`, one.label ?? "unlabelled"]);
  const all = [["chance of fake", percent(result.fake_probability)], ...rows, ...neighbours];
  return [table(all), result.unsure_reason && hint(result.unsure_reason)];
}

const asText = (cell) => (typeof cell === "string" ? cell : JSON.stringify(cell));
