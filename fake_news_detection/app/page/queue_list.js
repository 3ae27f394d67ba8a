// The list of groups beside the post. Only those near the chosen one are in the page.

import { badge, button, count, div, el, fill, percent } from "./dom.js";
import { isDone } from "./queue_model.js";

const PAGE = 60;
const MARGIN = 5;

export function stateBadge(row) {
  if (isDone(row)) return badge(row.state.split(" ")[1], row.state);
  const words = { waiting: "not ranked", unread: "not scored", disputed: "verdicts disagree" }[row.state];
  return badge(["fake", "real"].includes(row.state) ? row.state : "unsure", words ?? percent(row.risk));
}

export function lineOf(row, isChosen, copies, choose, hasPicture = false) {
  const text = el("span", { className: "excerpt", dir: "auto" }, row.text || (row.picture ? "(a picture)" : "(no text)"));
  const size = copies > 1 && el("span", { className: "hint" }, `×${count(copies)}`);
  const picture = hasPicture && row.picture && el("img", { src: `api/uploads/${row.picture}`, alt: "", loading: "lazy" });
  const line = button([stateBadge(row), picture, text, size], () => choose(row), `line${isDone(row) ? " done" : ""}`);
  line.ariaCurrent = String(isChosen);
  line.dataset.row = row.number;
  return line;
}

export class GroupList {
  constructor(choose) {
    Object.assign(this, { choose, element: div("list"), start: 0, end: 0 });
  }

  show(queue, chosen, isFollowing) {
    const place = chosen.group.place;
    const isNearEdge = (place < this.start + MARGIN && this.start > 0) || place >= this.end - MARGIN;
    if (isFollowing && isNearEdge) {
      this.start = Math.max(0, place - PAGE / 2);
      this.end = place + PAGE;
    }
    const more = (label, change) => button(label, () => (change(), this.show(queue, chosen, false)), "quiet");
    const lines = queue.groups.slice(this.start, this.end).map((group) => {
      const row = group.posts.find((post) => !isDone(post)) ?? group.posts[0];
      return lineOf(row, group === chosen.group, group.rows.length, this.choose);
    });
    const scrolled = this.element.scrollTop;
    update(this.element, [
      this.start > 0 && more("Earlier groups", () => (this.start = Math.max(0, this.start - PAGE))),
      ...lines,
      this.end < queue.groups.length && more("Later groups", () => (this.end += PAGE)),
    ]);
    this.element.scrollTop = scrolled;
    if (isFollowing) keepInView(this.element);
  }
}

// A line that has not changed stays in the page, or a click that began on it would be lost.
export function update(list, lines) {
  lines = lines.filter(Boolean);
  if (lines.length !== list.children.length) return fill(list, lines);
  lines.forEach((line, place) => {
    const old = list.children[place];
    if (!old.dataset.row || old.dataset.row !== line.dataset.row) return old.replaceWith(line);
    Object.assign(old, { className: line.className, ariaCurrent: line.ariaCurrent, onclick: line.onclick });
    if (old.textContent !== line.textContent) fill(old, [...line.children]);
  });
}

// Without scrolling the page itself.
export function keepInView(list) {
  const line = list.querySelector("[aria-current=true]")?.getBoundingClientRect();
  const view = list.getBoundingClientRect();
  if (line && (line.top < view.top || line.bottom > view.bottom)) list.scrollTop += line.top - view.top - view.height / 3;
}
