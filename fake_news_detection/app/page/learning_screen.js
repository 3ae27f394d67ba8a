// Train a model on the desk's marks, look at its scores, and decide whether to use it.

import { get, post } from "./api.js";
import { ask, button, count, div, el, fill, guarded, hint, percent, say, table } from "./dom.js";

const POLL_MILLISECONDS = 2000;

export function learningScreen(screen) {
  let timer = null;
  let shown = null;

  async function refresh() {
    clearTimeout(timer);
    timer = setTimeout(() => screen.hidden || refresh().catch(() => {}), POLL_MILLISECONDS);
    const state = await get("learning");
    if (JSON.stringify(state) !== shown) fill(screen, div("narrow", startView(state), offerView(state), inUseView(state)));
    shown = JSON.stringify(state);
  }

  function startView({ marks, needed, is_training, failure }) {
    const start = button("Learn from the marks", guarded(async () => (await post("learning/start"), refresh())), "primary");
    const isTooFew = Math.min(marks.fake, marks.real) < needed;
    start.disabled = is_training || isTooFew;
    return div(
      "card form",
      el("h2", {}, "Learning from your marks"),
      el("p", {}, `Your desk's marks: ${count(marks.fake)} fake and ${count(marks.real)} real.`),
      hint(isTooFew ? `It takes at least ${needed} of each.` : "Nothing changes until you choose the new model."),
      hint("The model learns the posts that you mark, so mark some from the bottom of a queue too."),
      start,
      is_training && el("p", {}, "Training. You can go on reviewing meanwhile."),
      failure && div("advice problem", `The last training gave no model: ${failure}`),
    );
  }

  function offerView({ offered }) {
    if (!offered) return null;
    const about = hint("These scores are on marks that were held out of its training.");
    const use = button("Use this model", switchTo(offered.name, "Switch to the new model?"), "primary");
    return div("card form", el("h2", {}, "A new model is ready"), scoresView(offered), about, use);
  }

  function inUseView({ in_use }) {
    const title = in_use.name ? "In use: a model that learned from your marks" : "In use: the model that the app started with";
    const back = in_use.name && button("Go back to the first model", switchTo(null, "Go back to the first model?"));
    return div("card form", el("h2", {}, title), in_use.name ? scoresView(in_use) : el("p", {}, in_use.trust), back);
  }

  const switchTo = (name, question) =>
    guarded(async () => {
      if (!(await ask(question, hint("It changes for everyone. Queues keep their order until you rank them again."), "Switch"))) return;
      await post("learning/switch", { name });
      say("Saved: the model is switched.", "saved");
      await refresh();
    });

  return refresh;
}

function scoresView({ scores, trust }) {
  const shares = [
    ["Right, when it has to choose", scores.accuracy],
    ["Ranks a fake above a real post", scores.auc],
    ["Posts that it decides", scores.decided_share],
    ["Wrong among those", scores.decided_error],
  ];
  const rows = shares.filter(([, share]) => share !== null).map(([name, share]) => [name, percent(share)]);
  return [el("p", {}, trust), table([["Held-out marks", count(scores.n)], ...rows])];
}
