// Pages come whole from the server. This script sends their forms to the API as JSON,
// and keeps live pages fresh.
//
// <form data-api="POST /api/x">  sends its fields, then renders the page again. It may have:
//   data-body="{...}"    more fields       data-confirm="Sure?"   asked first
//   data-go="/runs/{id}" where to go next  data-done="Saved"      said afterwards
//   data-show="field" data-into="id"       shows one field of the answer in an element
//   data-leaves="field"                    goes to the address in that field of the answer
//   data-updates="id"                      renders only that element again
//   data-offers="field"                    adds that list of the answer to its <select>
//   data-folds                             lets the server say which sections are open
//   data-insists="field" data-question=""  after a conflict, asks, and sends again with that field true
//   data-needs-saved="selector"            is not sent while one of those forms holds edits
// A button with data-tries="POST /api/y" sends the form there instead, and leaves the page as it is.
// A field named "a/b" nests. One with data-type="number|json|lines" is converted, and one with
// data-optional is left out when empty. <fieldset data-item="a/b"> is one item of a list, and
// <fieldset data-list="a"> gives the values of its checked boxes, or null if one with data-clears is.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const drafts = new Set(); // forms that hold something unsent

const CONVERT = {
  number: Number,
  json(text) {
    try {
      return JSON.parse(text);
    } catch {
      throw new Error('This is not valid JSON. Check its quotes, commas and brackets, as in ["a", "b"].');
    }
  },
  lines: (text) => text.split("\n").filter((line) => line.trim()),
};

function slot(target, path) {
  const steps = path.split("/");
  const last = steps.pop();
  return [steps.reduce((inner, step) => (inner[step] ??= {}), target), last];
}

function valuesOf(form, button) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  const items = new Map();
  for (const item of all("[data-item]", form)) {
    const [parent, key] = slot(body, item.dataset.item);
    items.set(item, {});
    (parent[key] ??= []).push(items.get(item));
  }
  for (const list of all("[data-list]", form)) {
    const checked = all(":checked", list);
    body[list.dataset.list] = checked.some((box) => "clears" in box.dataset) ? null : checked.map((box) => box.value);
  }
  for (const field of form.elements) {
    const unchosen = field.type === "radio" ? !field.checked : field.type === "submit" && field !== button;
    if (!field.name || unchosen || (!field.value && "optional" in field.dataset)) continue;
    const [parent, key] = slot(items.get(field.closest("[data-item]")) ?? body, field.name);
    const convert = CONVERT[field.dataset.type] ?? String;
    parent[key] = field.type === "checkbox" ? field.checked : convert(field.value);
  }
  return body;
}

async function send(form, button, more = {}) {
  const { api, insists, question } = form.dataset;
  const [method, address] = (button?.dataset.tries ?? api).split(" ");
  const response = await fetch(address, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...valuesOf(form, button), ...more }),
  });
  const answer = await response.json().catch(() => ({}));
  if (response.status === 401 && address !== "/api/login") {
    throw new Error("You were signed out. Sign in from another tab, and try again.");
  }
  if (response.status === 409 && insists && !more[insists] && confirm(`${answer.detail}\n\n${question}`)) {
    return send(form, button, { [insists]: true });
  }
  if (!response.ok) throw new Error(answer.detail ?? `The server answered ${response.status}.`, { cause: response.status });
  return { ...answer, notice: decodeURIComponent(response.headers.get("CodeJury-Notice") ?? "") };
}

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.textContent = ""), 3000 + 50 * text.length);
}

function complain(form, text) {
  const line = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  line.textContent = text;
  form.append(line);
  drafts.add(form);
  line.scrollIntoView({ block: "nearest" });
}

const FOCUSABLE = "main :is(a, button, input, select, textarea, summary)";
const formKey = (form) => `${form.id} ${form.dataset.api}`;

const typedIn = (form) => all("textarea, input:not([type=password])", form).filter((field) => field.value !== field.defaultValue);
const typedText = (form) => typedIn(form).map((field) => field.value).join("\n");
const hasEdits = (form) => typedIn(form).length > 0;

// What was typed into a form that someone else's change has taken off the page.
function unsent(form) {
  const box = Object.assign(document.createElement("p"), { className: "banner warning prose unsent", role: "alert" });
  box.textContent = `This page changed before your text was saved. Here it is:\n${typedText(form)}`;
  return box;
}

// A click is lost if its button is replaced between the press and the release.
let released;
document.addEventListener("pointerdown", ({ target }) => {
  if (!target.closest("button, a, summary")) return;
  released = new Promise((resolve) => {
    setTimeout(resolve, 2000);
    document.addEventListener("click", () => setTimeout(resolve), { once: true });
  });
});

// Renders the page again, keeping what is open, typed, focused and scrolled.
let rendered;
let asked = 0; // answers can overtake each other, and an older one must not undo a newer
let shown = 0;
async function refresh({ ifChanged = false, updates, folds } = {}) {
  const turn = ++asked;
  const response = await fetch(location.href);
  if (response.redirected) return location.assign(response.url);
  const text = await response.text();
  await released;
  if (turn < shown || (ifChanged && text === rendered)) return;
  [shown, rendered] = [turn, text];
  const fresh = new DOMParser().parseFromString(rendered, "text/html");
  if (!fresh.querySelector(".shell")) return;
  if (updates) {
    const part = fresh.getElementById(updates);
    document.getElementById(updates).replaceWith(part);
    return part.querySelector("button")?.focus({ preventScroll: true });
  }
  const focused = document.activeElement;
  const place = all(FOCUSABLE).indexOf(focused);
  const { selectionStart, selectionEnd } = focused;
  for (const old of folds === undefined ? all("details[id]") : []) fresh.getElementById(old.id)?.toggleAttribute("open", old.open);
  const scrolled = all("[data-scrolls]").map((box) => [box.id, box.scrollLeft]);
  for (const search of all("form[role=search]").filter(hasEdits)) fresh.querySelector("form[role=search]")?.replaceWith(search);
  fresh.querySelector("main").prepend(...all(".unsent"));
  for (const draft of drafts) {
    const twin = all("form", fresh).find((form) => formKey(form) === formKey(draft));
    if (twin) twin.replaceWith(draft);
    else if (drafts.delete(draft) && typedIn(draft).length) fresh.querySelector("main").prepend(unsent(draft));
  }
  for (const part of ["main", ".side nav"]) {
    document.querySelector(part).replaceChildren(...fresh.querySelector(part).childNodes);
  }
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo({ left });
  (focused.isConnected ? focused : all(FOCUSABLE)[place])?.focus({ preventScroll: true });
  if (selectionStart != null && document.activeElement.selectionStart != null) {
    document.activeElement.setSelectionRange(selectionStart, selectionEnd);
  }
  prepare();
}

function display(answer, { id, dataset: { show, into, offers } }) {
  if (answer[show]) {
    const output = document.getElementById(into);
    output.textContent = answer[show];
    output.dataset.ok = answer.ok;
    output.closest("[hidden]")?.removeAttribute("hidden");
  }
  if (answer[offers]?.length) {
    const select = document.getElementById(id).querySelector("select");
    const chosen = select.value;
    select.replaceChildren(select.options[0], ...answer[offers].map((name) => new Option(name, name, false, name === chosen)));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const { api, confirm: question, go, done, needsSaved, updates, folds } = form.dataset;
  if (!api) return;
  event.preventDefault();
  form.querySelector(".problem")?.remove();
  const unsaved = needsSaved && all(needsSaved).find(hasEdits);
  if (unsaved) {
    unsaved.closest("details").open = true;
    return complain(form, `${unsaved.ariaLabel} has edits that are not saved. Save or discard them first.`);
  }
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  try {
    const sent = typedText(form);
    const answer = await send(form, event.submitter);
    if (!event.submitter?.dataset.tries) {
      drafts.delete(form);
      drafts.delete(event.submitter?.closest("form")); // a Reset button stands in the form that it resets
      if (!go && typedText(form) !== sent) drafts.add(form); // they typed on while it was being saved
      if (form.dataset.leaves) return location.assign(answer[form.dataset.leaves]);
      if (go) return location.assign(go.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(answer[key])));
      await refresh({ updates, folds });
      if (done || answer.notice) toast([done, answer.notice].filter(Boolean).join(". "));
    }
    display(answer, form);
  } catch (error) {
    complain(form, error instanceof TypeError ? "The server cannot be reached." : error.message);
    if (error.cause === 409) await refresh(); // to show what someone else has done
    if (!form.isConnected) toast(error.message);
  } finally {
    form.ariaBusy = null;
  }
});

function edited(form) {
  if (form?.dataset.api) drafts.add(form);
}

document.addEventListener("input", ({ target }) => {
  edited(target.form);
  if (target.dataset.filters) {
    const wanted = target.value.toLowerCase();
    for (const row of all(target.dataset.filters)) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});

document.addEventListener("reset", ({ target }) => {
  drafts.delete(target);
  refresh();
});

addEventListener("beforeunload", (event) => {
  if ([...drafts].some((form) => form.isConnected && typedIn(form).some((field) => field.type === "textarea"))) event.preventDefault();
});

// Over plain HTTP a browser has no `navigator.clipboard`, but this works there too.
function copy(text) {
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  toast(document.execCommand("copy") ? "Copied" : "The browser did not allow copying.");
}

document.addEventListener("change", ({ target }) => {
  if ("submits" in target.dataset) target.form.requestSubmit();
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { toggleTheme, addsTo, removesItem, copies, reveals } = button.dataset;
  if (toggleTheme !== undefined) {
    const root = document.documentElement;
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    document.cookie = `theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  } else if (copies !== undefined) {
    copy(copies);
  } else if (reveals) {
    const form = document.getElementById(reveals);
    form.hidden = !form.hidden;
    form.querySelector("input").focus();
  } else if (addsTo) {
    const list = document.getElementById(addsTo);
    list.append(list.querySelector("template").content.cloneNode(true));
    list.lastElementChild.querySelector("input").focus();
    edited(button.form);
  } else if (removesItem !== undefined) {
    edited(button.form);
    button.closest("[data-item]").remove();
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "j" || key === "k") {
    const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
    stops.sort((a, b) => a.dataset.stop - b.dataset.stop); // by urgency, where they say it
    const here = stops.indexOf(target.closest("[data-stop]"));
    stops[Math.max(0, here + (key === "j" ? 1 : -1))]?.focus();
  } else if (key === "/" && document.querySelector("[type=search]")) {
    event.preventDefault();
    document.querySelector("[type=search]").focus();
  }
});

// A file of a very large diff is fetched when it is opened.
document.addEventListener("toggle", async ({ target }) => {
  const { loads } = target.dataset;
  if (!loads || !target.open) return;
  const response = await fetch(loads);
  if (!response.ok || response.redirected) return location.reload();
  delete target.dataset.loads;
  target.insertAdjacentHTML("beforeend", await response.text());
}, true);

// A long diff comes with colours only at its start. A file gets the rest as it nears the window.
const colourer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) colour(target);
}, { rootMargin: "100%" });

async function colour(file) {
  colourer.unobserve(file);
  const html = await (await fetch(file.dataset.colours)).text();
  const coloured = all("body > .code code", new DOMParser().parseFromString(html, "text/html"));
  all(":scope > .code code", file).forEach((plain, line) => coloured[line] && plain.replaceWith(coloured[line]));
}

function prepare() {
  colourer.disconnect();
  for (const file of all("[data-colours]")) colourer.observe(file);
  for (const log of all("[data-follows]")) log.scrollTop = log.scrollHeight;
  for (const time of all("time")) time.title = new Date(time.dateTime).toLocaleString();
}

// <span data-live="address"> is polled. 204 means that nothing is new, and 205 that all may be.
// Any other answer holds elements that replace, or with data-appends extend, those of their ids.
async function poll({ live }) {
  const response = live ? await fetch(live) : null;
  if (response?.status === 204) return;
  if (!response || response.status !== 200 || response.redirected) {
    const inUse = !getSelection().isCollapsed || document.querySelector("main select:focus");
    return live || !inUse ? refresh({ ifChanged: true }) : undefined;
  }
  const news = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of [...news.body.children]) {
    const old = document.getElementById(part.id);
    if (!old) continue;
    if (!("appends" in part.dataset)) {
      old.replaceWith(part);
      continue;
    }
    const atEnd = old.scrollHeight - old.scrollTop - old.clientHeight < 40;
    old.append(...part.childNodes);
    if (atEnd) old.scrollTop = old.scrollHeight;
  }
}

async function follow() {
  for (let waited = 1; ; waited++) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const marker = document.querySelector("[data-live]");
    if (!marker || document.hidden || waited < marker.dataset.seconds) continue;
    waited = 0;
    await poll(marker.dataset).catch(() => toast("The server cannot be reached. Trying again."));
  }
}

prepare();
for (const link of all(":is(.side nav, .tabs) > [aria-current]")) {
  link.parentElement.scrollLeft = link.offsetLeft - innerWidth / 3; // on a phone
}
follow();
