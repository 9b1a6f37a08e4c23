// What a view remembers beside its address: a sort, a half-typed form, how far a list was read.
//
// A visit begins when a link leads to another view, and Back returns to it.

import { useReducer } from "preact/hooks";

const MOST_KEPT = 300;
const RESTORING_MS = 10_000;

/** Reads or writes the browser's storage, which may be turned off or full. The page works without it. */
export function stored(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

const lasting = new Map(stored(() => JSON.parse(sessionStorage.kept))); // It outlasts a reload too.
const passing = new Map(); // It may hold tweets, so it is never written down.

function keep(values, name, value) {
  values.delete(name);
  values.set(name, value);
  if (values.size > MOST_KEPT) values.delete(values.keys().next().value);
}

function useValue(values, name, initial) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const read = () => (values.has(name) ? values.get(name) : initial);
  const set = (next) => {
    keep(values, name, typeof next === "function" ? next(read()) : next);
    redraw();
  };
  return [read(), set];
}

/** Like `useState`, but the value stays for as long as the browser's tab is open. */
export const useKept = (name, initial) => useValue(lasting, name, initial);

/** Like `useState`, but Back brings the value back. A new visit starts afresh. */
export const useKeptForVisit = (name, initial) => useValue(passing, `${visit} ${name}`, initial);

export const forgetAll = () => lasting.clear();

const newName = () => Math.random().toString(36).slice(2);
export let visit = history.state?.visit ?? newName();
let stopRestoring = () => {};

function leave() {
  stopRestoring();
  keep(lasting, `${visit} scroll`, scrollY);
}

export function beginVisit() {
  leave();
  visit = newName();
}

/** The view's parts arrive one by one, so this scrolls after each, until all have come or the reader takes over. */
function restoreScroll() {
  const top = lasting.get(`${visit} scroll`) ?? 0;
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (!top || (document.querySelector("main > *") && !document.querySelector("[aria-busy=true]"))) stopRestoring();
  });
  const timer = setTimeout(() => stopRestoring(), RESTORING_MS);
  stopRestoring = () => {
    observer.disconnect();
    clearTimeout(timer);
  };
  observer.observe(document.body);
}

history.scrollRestoration = "manual";
history.replaceState({ visit }, "");
restoreScroll();
for (const kind of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(kind, () => stopRestoring(), { passive: true });
}
addEventListener("popstate", ({ state }) => {
  if (state?.visit === visit) return;
  leave();
  visit = state?.visit ?? newName();
  restoreScroll();
});
addEventListener("pagehide", () => {
  leave();
  stored(() => (sessionStorage.kept = JSON.stringify([...lasting])));
});
