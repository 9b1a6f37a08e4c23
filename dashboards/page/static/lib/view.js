// The view lives in the address, so that it can be linked, and Back works.

import { useLayoutEffect, useState } from "preact/hooks";
import { html } from "./page.js";

export const ALL = "all";
export const NO_FILTERS = { label: "", show: "", words: "", topic: "", author: "", corrected: "" };
// `wider` is the period that a zoom began from, and `tweet` the one whose dialog is open.
const DEFAULTS = { tab: "overview", brand: ALL, period: "", wider: "", zone: "", ...NO_FILTERS, tweet: "" };
const listeners = new Set();

/** Notices link to a `start` and an `end`, and bookmarks may hold `last`, in seconds. */
function periodIn({ start, end = "", last }) {
  if (/^\d{1,8}$/.test(start)) return start; // the link was cut short; the server must refuse it, not read 1970
  if (start) return `${start}..${end}`;
  if (last === "0") return "all";
  return /^\d+$/.test(last) ? `${Math.ceil(last / 60)}m` : (last ?? "");
}

function current() {
  const given = Object.fromEntries(new URLSearchParams(location.search));
  const implied = { ...DEFAULTS, period: periodIn(given) };
  return Object.fromEntries(Object.entries(implied).map(([name, value]) => [name, given[name] || value]));
}

function addressOf(changes) {
  const entries = Object.entries({ ...current(), ...changes });
  return `?${new URLSearchParams(entries.filter(([name, value]) => value !== DEFAULTS[name]))}`;
}

const announce = () => listeners.forEach((listener) => listener(current()));
addEventListener("popstate", announce);

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(changes));
  announce();
}

/** Goes to another view, and moves both the scroll and the keyboard's focus to its top. */
export function follow(changes) {
  go(changes);
  document.querySelector("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

export function useAddress() {
  const [view, setView] = useState(current);
  useLayoutEffect(() => {
    listeners.add(setView);
    return () => listeners.delete(setView);
  }, []);
  return view;
}

/** A real link, which can also be copied or opened in a new tab. */
export function Link({ to, by = follow, children, ...attributes }) {
  const onClick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    by(to);
  };
  return html`<a href=${addressOf(to)} onClick=${onClick} ...${attributes}>${children}</a>`;
}

export const toTweets = (filters) => ({ tab: "tweets", tweet: "", ...NO_FILTERS, ...filters });
export const zoomedTo = (view, start, end) => ({ period: `${start}..${end}`, wider: view.wider || view.period });

/** The parameters that every tab sends. */
export const scopeOf = ({ brand, period, zone }) => ({ brand, period, zone });

/** The scope with the filters. Only the tweets' tab shows filters, so only there do they apply. */
export function selectionOf(view) {
  const filters = view.tab === "tweets" ? Object.keys(NO_FILTERS).filter((name) => view[name]) : [];
  return { ...scopeOf(view), ...Object.fromEntries(filters.map((name) => [name, view[name]])) };
}
