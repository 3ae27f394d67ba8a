// Reviewing one queue. The chosen row is shown from a cache, so a mark and the next post wait for no answer.

import { get, kept, post, reviewer } from "./api.js";
import { button, count, div, el, fill, guarded, hint, say } from "./dom.js";
import { addMark, sendMarks } from "./outbox.js";
import { GroupList, keepInView, lineOf, update } from "./queue_list.js";
import { isDone } from "./queue_model.js";
import { adviceView, postView, reasonsView } from "./result.js";

const FETCHED_AHEAD = 4;
const KEYS = "F fake · R real · with Shift, the whole group · J and K, groups · H and L, within one · N note · U undo";

export class Review {
  constructor(queue) {
    Object.assign(this, { queue, views: new Map(), shown: {}, list: new GroupList((row) => this.choose(row)) });
    this.left = el("strong", { id: "left" });
    this.parts = { advice: div(""), post: div(""), reasons: div("reasons") };
    this.members = div("list members");
    this.groupTitle = el("h3");
    this.note = el("input", { id: "note", placeholder: "A note, kept with the verdict", ariaLabel: "Note" });
    this.note.oninput = () => kept.set(this.noteKey(), this.note.value);
    this.groupButtons = ["fake", "real"].map((label) => button("", () => this.mark(label, true), label));
    const marks = ["fake", "real"].map((label) => button(`Mark ${label}`, () => this.mark(label), `${label} primary`));
    const moves = [button("Back", () => this.step(-1)), button("Skip", () => this.step(1)), button("Undo", this.undo)];
    this.group = div("group", this.groupTitle, this.members, div("row", this.groupButtons));
    const { advice, post, reasons } = this.parts;
    this.detail = div("detail", advice, div("columns", div("", post, this.group), reasons));
    const controls = div("controls", this.note, div("row", marks, moves), el("p", { className: "hint keys" }, KEYS));
    this.element = div("review", this.list.element, el("div", { id: "review" }, this.detail, controls));
  }

  // At the place where this reviewer was last, in any browser.
  start() {
    const own = kept.get(this.placeKey());
    const place = own?.at > (this.queue.place.at ?? 0) ? own : this.queue.place;
    this.order = place.order ?? "riskiest";
    this.queue.sort(this.order);
    this.hasPlace = Boolean(place.row);
    this.show(this.queue.rows[place.row - 1] ?? this.firstOpen());
  }

  sort(order) {
    this.order = order;
    this.queue.sort(order);
    this.choose(this.firstOpen());
  }

  firstOpen() {
    const first = this.queue.groups[0].posts[0];
    return isDone(first) ? (this.queue.upcoming(first, 1)[0] ?? first) : first;
  }

  choose(row) {
    this.hasPlace = true;
    this.show(row);
    const place = { row: row.number, order: this.order, at: Date.now() };
    kept.set(this.placeKey(), place);
    post(`queues/${this.queue.number}/place`, place).catch(() => {}); // This browser has it meanwhile.
  }

  show(row) {
    this.row = row;
    this.note.value = kept.get(this.noteKey()) ?? "";
    this.detail.scrollTop = 0;
    this.render(true);
    const ahead = this.queue.upcoming(row, FETCHED_AHEAD);
    [row, ...ahead].forEach((one) => this.fetch(one).catch(() => {})); // The next poll asks again.
  }

  async fetch(row) {
    const changes = this.queue.changes;
    const view = await get(`queues/${this.queue.number}/rows/${row.number}`);
    if (!this.views.has(row)) view.pictures.forEach((digest) => (new Image().src = `api/uploads/${digest}`));
    else if (changes !== this.queue.changes) return;
    this.views.set(row, view);
    if (row === this.row) this.render(false);
  }

  // Follow the ranking, and what other people do.
  async poll() {
    const wasRanking = this.queue.unranked > 0;
    const hasChanged = await this.queue.refresh();
    if (wasRanking && !this.queue.unranked) {
      this.queue.sort(this.order);
      this.show(this.hasPlace || this.note.value ? this.row : this.firstOpen());
    }
    if (hasChanged || !this.views.get(this.row)?.is_current) await this.fetch(this.row);
    if (hasChanged) this.render(false);
  }

  render(isFollowing) {
    const { rows, groups } = this.queue.left();
    const total = count(this.queue.rows.length);
    const left = rows ? `${count(rows)} of ${total} posts left, in ${count(groups)} groups` : `All ${total} posts are done`;
    const ranked = this.queue.rows.length - this.queue.unranked;
    this.left.textContent = this.queue.unranked ? `Ranking: ${count(ranked)} of ${total} posts` : left;
    this.list.show(this.queue, this.row, isFollowing);
    this.renderGroup(isFollowing);
    const view = this.views.get(this.row);
    const loading = hint(`Loading row ${this.row.number}…`);
    this.renderPart("advice", [view?.headline, view?.why], () => (view ? adviceView(view) : loading));
    const title = hint(`Row ${this.row.number}`);
    this.renderPart("post", [view?.text, view?.checks, view?.result], () => view && [title, postView(view)]);
    const reasons = [view?.verdicts, view?.checks, view?.result];
    this.renderPart("reasons", reasons, () => view && reasonsView(view, () => this.poll()));
    this.element.dataset.row = view ? this.row.number : "";
  }

  // Only if what it shows has changed, so that open folds and selected text stay.
  renderPart(name, content, make) {
    const signature = JSON.stringify([this.row.number, content]);
    if (this.shown[name] !== signature) fill(this.parts[name], make());
    this.shown[name] = signature;
  }

  renderGroup(isFollowing) {
    const { posts } = this.row.group;
    this.group.hidden = posts.length < 2;
    const files = new Set(posts.map((row) => row.picture).filter(Boolean)).size;
    const warning = files > 1 ? `, with ${files} picture files that may differ` : "";
    this.groupTitle.textContent = `${posts.length} similar posts${warning}`;
    const choose = (row) => this.choose(row);
    const lines = posts.map((row) => lineOf(row, row.key === this.row.key, row.twins.length, choose, true));
    update(this.members, this.group.hidden ? [] : lines);
    if (isFollowing) keepInView(this.members);
    const open = this.openInGroup().length;
    ["fake", "real"].forEach((label, place) => (this.groupButtons[place].textContent = `Mark all ${open} ${label}`));
  }

  // The chosen post, and the others that have no verdict yet.
  openInGroup() {
    return [this.row, ...this.row.group.posts.filter((row) => row.key !== this.row.key && !isDone(row))];
  }

  mark(label, isForGroup = false) {
    if (!this.views.has(this.row)) return say("Not marked: this post has not loaded yet.", "problem");
    const rows = isForGroup ? this.openInGroup() : [this.row];
    const summary = `${rows.length > 1 ? `${rows.length} posts` : `row ${this.row.number}`} marked ${label}`;
    const posts = { queue: this.queue.number, rows: rows.map((row) => row.number), keys: rows.map((row) => row.key) };
    const mark = { ...posts, label, note: this.note.value, reviewer: reviewer.name, summary };
    addMark(mark);
    kept.set(this.noteKey(), null);
    this.queue.apply(mark);
    const advice = { tone: label, headline: `Marked ${label}`, why: "", is_current: false };
    rows.filter((row) => this.views.has(row)).forEach((row) => Object.assign(this.views.get(row), advice));
    this.note.blur();
    this.choose(this.queue.upcoming(this.row, 1)[0] ?? this.row);
  }

  undo = guarded(async () => {
    await sendMarks();
    const action = await post("actions/undo");
    say(`Undone: ${action.summary}.`, "saved");
    this.queue.touch();
    if (action.queue === this.queue.number) this.choose(this.queue.rows[action.row - 1]);
    await this.poll();
  });

  step(by) {
    const group = this.queue.groups[this.row.group.place + by];
    if (group) this.choose(group.posts.find((row) => !isDone(row)) ?? group.posts[0]);
  }

  stepInGroup(by) {
    const { posts } = this.row.group;
    this.choose(posts[posts.indexOf(this.row.twins[0]) + by] ?? this.row);
  }

  onKey(event) {
    if (event.target === this.note && ["Enter", "Escape"].includes(event.key)) return this.note.blur();
    if (event.target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = { arrowdown: "j", arrowup: "k", arrowleft: "h", arrowright: "l" }[event.key.toLowerCase()];
    const once = (act) => () => event.repeat || act(); // A key that is held down must not mark a whole queue.
    const act = {
      f: once(() => this.mark("fake", event.shiftKey)),
      r: once(() => this.mark("real", event.shiftKey)),
      u: once(this.undo),
      j: () => this.step(1),
      k: () => this.step(-1),
      l: () => this.stepInGroup(1),
      h: () => this.stepInGroup(-1),
      n: () => this.note.focus(),
    }[key ?? event.key.toLowerCase()];
    if (act) event.preventDefault();
    act?.();
  }

  noteKey = () => `note ${reviewer.name} ${this.row.key}`;
  placeKey = () => `place ${reviewer.name} ${this.queue.number} ${this.queue.rows[0].key}`;
}
