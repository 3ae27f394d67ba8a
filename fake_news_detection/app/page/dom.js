// Building the page. A text only ever becomes a text node, so no post can be markup.

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const div = (className, ...children) => el("div", { className }, children);
export const button = (label, onclick, className = "") => el("button", { type: "button", className, onclick }, label);
export const field = (label, input) => el("label", { className: "field" }, el("span", {}, label), input);
export const fold = (summary, ...children) => el("details", {}, el("summary", {}, summary), children);
export const hint = (text) => el("p", { className: "hint" }, text);
export const userText = (text) => el("p", { className: "text", dir: "auto" }, text);
export const badge = (tone, text) => el("span", { className: `badge ${tone}` }, text);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number) => number.toLocaleString("en");
export const when = (time) => time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function choice(options, value, onchange) {
  const items = options.map(([value, label]) => el("option", { value }, label));
  return Object.assign(el("select", { onchange }, items), { value });
}

export function table(rows) {
  return el("table", {}, rows.map(([name, value]) => el("tr", {}, el("th", {}, name), el("td", { dir: "auto" }, value))));
}

export function link(address) {
  if (!/^https?:\/\//i.test(address ?? "")) return address;
  return el("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, address);
}

export function say(message, tone = "") {
  Object.assign(document.querySelector("#status"), { textContent: message, className: tone });
}

// A handler whose failure is told in the status line.
export function guarded(handle) {
  return async (...given) => {
    try {
      await handle(...given);
    } catch (error) {
      say(`Not done: ${error.message}.`, "problem");
    }
  };
}

// Resolves to whether the person agreed. With no `no`, the dialog cannot be dismissed.
export function ask(title, content, yes, no = "Cancel") {
  const refusal = no && el("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, no);
  const choices = div("row", el("button", { value: "yes", className: "primary" }, yes), refusal);
  const dialog = el("dialog", {}, el("form", { method: "dialog" }, el("h2", {}, title), content, choices));
  dialog.oncancel = (event) => no || event.preventDefault();
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input, textarea")?.focus();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
