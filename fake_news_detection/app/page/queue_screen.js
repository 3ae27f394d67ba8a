// The queue screen: choosing, adding and exporting a queue, around its review.

import { get, kept, post } from "./api.js";
import { ask, button, choice, count, div, el, fill, guarded, hint, say, when } from "./dom.js";
import { newQueueForm } from "./new_queue.js";
import { onSent, sendMarks } from "./outbox.js";
import { Queue } from "./queue_model.js";
import { Review } from "./review.js";

const POLL_MILLISECONDS = 1000;
const ORDERS = [["riskiest", "Likeliest fakes first"], ["safest", "Least likely first"], ["file", "In the file's order"]];

export function queueScreen(screen) {
  let review = null;

  async function open(number) {
    const queues = await get("queues");
    const chosen = queues.find((queue) => queue.number === number) ?? queues[0];
    if (!chosen) return showForm(false);
    review = new Review(await Queue.open(chosen.number));
    kept.set("queue", chosen.number);
    const toolbar = div("toolbar");
    fill(screen, toolbar, review.element);
    review.start();
    fill(toolbar, tools(queues, review));
  }

  function showForm(canGoBack) {
    review = null;
    fill(screen, newQueueForm(open), canGoBack && button("Back to the queue", guarded(() => open(kept.get("queue")))));
  }

  function tools(queues, review) {
    const { number, name } = review.queue;
    const names = queues.map((queue) => [queue.number, `${queue.name} (${count(queue.size)}), ${when(queue.added_at)}`]);
    const which = choice(names, number, guarded(() => open(Number(which.value))));
    const order = choice(ORDERS, review.order, () => (review.sort(order.value), order.blur()));
    const save = (ending) => guarded(() => download(`api/queues/${number}/export.${ending}`));
    const rankAgain = guarded(async () => {
      await post(`queues/${number}/rank`);
      review.queue.unranked = review.queue.rows.length;
      say("Ranking again. Your marks and your place stay.");
    });
    const remove = guarded(async () => {
      if (!(await ask(`Delete ${name}?`, hint("Its rows go for everyone. Its marks stay, as verdicts."), "Delete"))) return;
      await sendMarks();
      await post(`queues/${number}/delete`);
      await open(null);
    });
    return [
      Object.assign(which, { ariaLabel: "Queue" }),
      Object.assign(order, { ariaLabel: "Order" }),
      review.left,
      div(
        "row actions",
        button("Export for Excel", save("xlsx")),
        button("Export CSV", save("csv")),
        button("Rank again", rankAgain),
        button("New queue", () => showForm(true)),
        button("Delete", remove, "quiet"),
      ),
    ];
  }

  async function poll() {
    try {
      if (!screen.hidden && !document.hidden) await review?.poll();
      if (review?.queue.problem) say(`The background work has paused: ${review.queue.problem}`, "problem");
    } catch (error) {
      if (error.status === 400) await guarded(open)(null); // Someone has deleted it.
    }
    setTimeout(poll, POLL_MILLISECONDS);
  }

  onSent(() => review?.queue.touch());
  document.addEventListener("keydown", (event) => {
    if (!screen.hidden && !document.querySelector("dialog")) review?.onKey(event);
  });
  poll();
  return () => screen.children.length || open(kept.get("queue"));
}

// After every waiting mark is saved, so that the file has them.
async function download(address) {
  await sendMarks();
  const response = await fetch(new URL(address, location.origin + location.pathname));
  if (!response.ok) throw new Error((await response.json()).error);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  el("a", { href: URL.createObjectURL(await response.blob()), download: name }).click();
}
