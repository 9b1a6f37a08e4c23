// The inbox's keys, and the line that lists them.

import { useLayoutEffect } from "preact/hooks";
import { html, useMayChange } from "../lib/page.js";

const READING = { j: "next", k: "previous", g: "top", Enter: "read", o: "original" };
const CHANGING = { e: "close or reopen", n: "note", u: "undo" };

export function Keys() {
  const keys = Object.entries({ ...READING, ...(useMayChange() && CHANGING) });
  const entry = ([key, does]) => html`<span><kbd>${key}</kbd> ${does}</span>`;
  return html`<p class="quiet keys for-mouse">${keys.map(entry)}</p>`;
}

/** A key moves the focus in the `list`, calls one of `commands`, or presses the focused row's control that names it. */
export function useKeys(list, commands) {
  function actionOf(key, target) {
    const row = target.closest(".item");
    const step = { j: 1, k: -1, ...(row && { ArrowDown: 1, ArrowUp: -1 }) }[key];
    if (step) {
      const rows = [...(list.current?.children ?? [])].filter((its) => its === row || !its.matches(".gone"));
      return { does: () => rows[row ? rows.indexOf(row) + step : 0]?.focus(), mayRepeat: true };
    }
    if (key === "Enter" && target !== row) return {}; // It presses the button or link that has the focus.
    const control = row?.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    return { does: control ? () => control.click() : commands[key] };
  }
  function onKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
    const { does, mayRepeat } = actionOf(event.key, event.target);
    if (!does) return;
    event.preventDefault();
    if (mayRepeat || !event.repeat) does();
  }
  useLayoutEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}
