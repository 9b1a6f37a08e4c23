// The view lives in the address, so that it can be linked, and Back works.

import { useLayoutEffect, useState } from "preact/hooks";
import { beginVisit, visit } from "./kept.js";
import { html } from "./page.js";

export const ALL = "all";
export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const FILTERS = ["label", "show", "words", "topic", "author", "intent", "source", "language", "copies", "corrected"];
// Only these tabs show filters, so only there do they apply.
const FILTERS_OF = { tweets: FILTERS, inbox: ["words", "intent", "closed"] };
export const NO_FILTERS = Object.fromEntries(Object.values(FILTERS_OF).flat().map((name) => [name, ""]));
// `wider` is the period that a zoom began from, `about` the label that it was chosen for, and `tweet` the open one.
const DEFAULTS = { tab: "overview", brand: "", period: "", wider: "", about: "", zone: "", ...NO_FILTERS, tweet: "" };
const listeners = new Set();

/** Notices link to a `start` and an `end`, in seconds. */
function periodIn({ start = "", end = "" }) {
  // A `start` that was cut short goes to the server alone, which then refuses it and does not read 1970.
  return /^\d{0,8}$/.test(start) ? start : `${start}..${end}`;
}

function current() {
  const given = Object.fromEntries(new URLSearchParams(location.search));
  const implied = { ...DEFAULTS, period: periodIn(given) };
  return Object.fromEntries(Object.entries(implied).map(([name, value]) => [name, given[name] || value]));
}

/** A day begins at another moment in each zone. So an address that names days must also name its zone. */
export const lacksZone = ({ period, zone }) => !zone && /\d-\d|^yesterday|^last-/.test(period);

function addressOf(changes) {
  const view = { ...current(), ...("period" in changes && { about: "" }), ...changes };
  if (lacksZone(view)) view.zone = OWN_ZONE;
  return `?${new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name]))}`;
}

const announce = () => listeners.forEach((listener) => listener(current()));
addEventListener("popstate", announce);

/** Changes the view in place. `state` is kept with the new entry of the browser's history. */
export function go(changes, { replace = false, state } = {}) {
  if (replace) history.replaceState(history.state, "", addressOf(changes));
  else history.pushState({ ...state, visit }, "", addressOf(changes));
  announce();
}

/** Goes to another view, and moves both the scroll and the keyboard's focus to its top. */
export function follow(changes, { isTyping = false } = {}) {
  beginVisit();
  go(changes);
  if (!isTyping) document.querySelector("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

export const openTweet = (changes) => go(changes, { state: { isDialog: true } });

/** It leaves no step in the history, so Back does not pass through each tweet that was read. */
export const closeTweet = () => (history.state?.isDialog ? history.back() : go({ tweet: "" }, { replace: true }));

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

export const toTab = (tab, filters) => ({ tab, tweet: "", ...NO_FILTERS, ...filters });
export const toTweets = (filters) => toTab("tweets", filters);
export const zoomedTo = (view, start, end) => ({ period: `${start}..${end}`, wider: view.wider || view.period });

/** The parameters that every tab sends. */
export const scopeOf = ({ brand, period, zone }) => ({ brand, period, zone });

export const isSearched = (view) => view.tab in FILTERS_OF;

/** The filters that are set, of those that the tab shows. */
export const filtersOf = (view) =>
  Object.fromEntries((FILTERS_OF[view.tab] ?? []).filter((name) => view[name]).map((name) => [name, view[name]]));

export const selectionOf = (view) => ({ ...scopeOf(view), ...filtersOf(view) });
