// Calls to the app, and what this browser keeps between visits.

export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(name) ?? "null"),
  set: (name, value) => (value ? localStorage.setItem(name, JSON.stringify(value)) : localStorage.removeItem(name)),
};

export const reviewer = { name: null };

// An error's `status` is 0 where no answer came.
async function call(path, options) {
  const headers = { "X-Reviewer": encodeURIComponent(reviewer.name ?? ""), ...options.headers };
  let response, answer;
  try {
    response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { ...options, headers });
    answer = await response.json();
  } catch {
    throw Object.assign(new Error("the app cannot be reached"), { status: 0 });
  }
  if (!response.ok) throw Object.assign(new Error(answer.error ?? answer.detail), answer, { status: response.status });
  return answer;
}

export function get(path, query = {}) {
  return call(`${path}?${new URLSearchParams(query)}`, {});
}

export function post(path, body = {}, headers = {}) {
  headers = { "Content-Type": "application/json", ...headers };
  return call(path, { method: "POST", body: JSON.stringify(body), headers });
}

// Resolves to [name, digest] for each file.
export async function upload(files, onProgress = () => {}) {
  const uploaded = [];
  for (let start = 0; start < files.length; start += 6) {
    const step = [...files].slice(start, start + 6).map(async (file) => {
      const { digest } = await call("uploads", { method: "POST", body: file });
      return [file.name, digest];
    });
    uploaded.push(...(await Promise.all(step)));
    onProgress(uploaded.length);
  }
  return uploaded;
}
