// A queue as the page knows it: its rows, their states, and the order of its groups.

import { get } from "./api.js";
import { waitingMarks } from "./outbox.js";

export const isDone = (row) => /^(marked|known)/.test(row.state);

export class Queue {
  static async open(number) {
    const queue = new Queue(number, await get(`queues/${number}`));
    await queue.refresh();
    return queue;
  }

  constructor(number, { name, rows, place }) {
    Object.assign(this, { number, name, place, revision: "", unranked: 0, changes: 0, groups: [] });
    this.rows = rows.map(([first, key, text, picture], index) => ({ number: index + 1, first, key, text, picture }));
  }

  // Resolves to whether anything has changed.
  async refresh() {
    const changes = this.changes;
    const answer = await get(`queues/${this.number}/states`, { since: this.revision });
    this.problem = answer.problem;
    // An answer from before a mark would take that mark back.
    if (!answer.states || changes !== this.changes) return false;
    Object.assign(this, { revision: answer.revision, unranked: answer.unranked });
    answer.states.forEach(([risk, state], index) => Object.assign(this.rows[index], { risk, state }));
    waitingMarks().filter((mark) => mark.queue === this.number).forEach((mark) => this.apply(mark));
    return true;
  }

  // A mark is on a post, and so on every row that has it.
  apply(mark) {
    const keys = new Set(mark.keys);
    this.rows.filter((row) => keys.has(row.key)).forEach((row) => (row.state = `marked ${mark.label}`));
    this.touch();
  }

  touch() {
    this.changes += 1;
    this.revision = "";
  }

  // By the risks that ranking gave, which no mark changes, so that rows stay where they are.
  sort(order) {
    const risk = (row) => row.risk ?? -1;
    const byFirst = new Map();
    for (const row of this.rows) {
      if (!byFirst.has(row.first)) byFirst.set(row.first, []);
      byFirst.get(row.first).push(row);
    }
    this.groups = [...byFirst.values()].map((rows) => ({ rows: rows.sort((a, b) => risk(b) - risk(a)) }));
    const sortKey = {
      riskiest: (group) => -risk(group.rows[0]),
      safest: (group) => group.rows[0].risk ?? 2,
      file: (group) => group.rows[0].first,
    }[order];
    this.groups.sort((a, b) => sortKey(a) - sortKey(b));
    this.groups.forEach((group, place) => {
      // One row stands for all that have its post.
      const posts = new Map();
      for (const row of group.rows) {
        if (!posts.has(row.key)) posts.set(row.key, []);
        posts.get(row.key).push(row);
        Object.assign(row, { group, twins: posts.get(row.key) });
      }
      Object.assign(group, { place, posts: [...posts.values()].map((twins) => twins[0]) });
    });
  }

  // Up to `count` posts to review: the rest of this row's group, then those of the next groups, then of the first.
  upcoming(row, count) {
    const { posts, place } = row.group;
    const own = posts.indexOf(row.twins[0]);
    const found = [...posts.slice(own + 1), ...posts.slice(0, own)].filter((post) => !isDone(post));
    for (let step = 1; step < this.groups.length && found.length < count; step++) {
      found.push(...this.groups[(place + step) % this.groups.length].posts.filter((post) => !isDone(post)));
    }
    return found.slice(0, count);
  }

  left() {
    const rows = this.rows.filter((row) => !isDone(row));
    return { rows: rows.length, groups: new Set(rows.map((row) => row.first)).size };
  }
}
