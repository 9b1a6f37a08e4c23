// The mentions that call for an answer, for a team to work through.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { change, get, isRefusal, useAction, useAnswer, useRepeated, useSettled } from "../lib/api.js";
import { useKeptForVisit } from "../lib/kept.js";
import { html, useMayChange, useServer, useView } from "../lib/page.js";
import { Link, go, selectionOf } from "../lib/view.js";
import { counted, number, sum } from "../lib/words.js";
import { Done, Empty, Panel, Pending, Problem, Refusal } from "../parts/common.js";
import { Item, keyOf } from "../parts/inbox-item.js";
import { handleOf, isBeingRead } from "../parts/post.js";

const PAGE = 30;
const MOST = 990;
const KEYS = [
  ["j", "next"],
  ["k", "previous"],
  ["g", "top"],
  ["Enter", "read"],
  ["o", "original"],
];
const CHANGING_KEYS = [
  ["e", "close or reopen"],
  ["n", "note"],
  ["u", "undo"],
];

export function Inbox() {
  const view = useView();
  const selection = selectionOf({ ...view, words: useSettled(view.words) });
  const [counts, setCounts] = useState(null);
  const waiting = counts && sum(Object.values(counts.waiting));
  const side = (closed, title, count) => html`
    <button class="chip" aria-pressed=${closed === view.closed} onClick=${() => go({ closed })}>
      ${title}${counts && ` ${number(count)}`}
    </button>
  `;
  return html`
    <${Panel} title="Inbox" name="inbox"
      action=${html`<span class="row">${side("", "Waiting", waiting)}${side("true", "Closed", counts?.closed)}</span>`}>
      <p class="quiet note">${counts && `${counts.words}, ${view.zone}.`} ${counts && html`<${Earlier} ...${counts} />`}</p>
      <${Intents} waiting=${counts?.waiting ?? {}} />
      <${Queue} key=${JSON.stringify(selection)} selection=${selection} setCounts=${setCounts} />
    <//>
  `;
}

/** An empty inbox must not hide what still waits from before the period. */
function Earlier({ start, older }) {
  const view = useView();
  const { state } = useServer();
  const period = `..${start}`;
  const before = { ...selectionOf(view), period, closed: "", count: 1 };
  const ask = async () => state.span?.[0] < start && get("inbox", before);
  const { data, busy } = useAnswer(ask, [view.brand, view.period, view.zone, view.words], 60_000);
  const count = !busy && data ? sum(Object.values(data.waiting)) : 0;
  return [
    older > 0 && `Its ${counted(older, "oldest mention")} are too many to list; choose earlier dates for those. `,
    count > 0 && html`<${Link} to=${{ period, wider: "", closed: "" }}>${number(count)} from before it still wait<//>.`,
  ];
}

function Intents({ waiting }) {
  const view = useView();
  const { state } = useServer();
  const offered = state.intents.filter((intent) => waiting[intent] > 0 || intent === view.intent);
  const chip = (intent) => html`
    <button key=${intent} class="chip" aria-pressed=${intent === view.intent} onClick=${() => go({ intent })}>
      ${intent || "Any intent"}${intent && !view.closed && ` ${number(waiting[intent] ?? 0)}`}
    </button>
  `;
  return offered.length > 0 && html`<p class="row" role="group" aria-label="Intent">${["", ...offered].map(chip)}</p>`;
}

/**
 * The list never moves while it is being read, so that nobody closes an item that has just slid under their hand.
 * What a colleague closes is then marked where it stands, and new items wait. Both settle at the reader's next action.
 */
function Queue({ selection, setCounts }) {
  const mayChange = useMayChange();
  const name = `inbox ${JSON.stringify(selection)}`;
  // `shown` are the rows, `latest` is the server's last list, and `done` has the reader's own actions.
  const [queue, setQueue] = useKeptForVisit(name, { shown: null, latest: [], done: [], count: PAGE });
  const [failure, setFailure] = useState(null);
  const [run, error] = useAction();
  const [list, leaving, toFocus] = [useRef(), useRef(new Set()), useRef(null)];
  const isClosed = Boolean(selection.closed);
  const update = (changes) => setQueue((last) => ({ ...last, ...changes(last) }));
  const staying = (items) => items.filter((item) => !leaving.current.has(keyOf(item)));

  async function renew(isWanted) {
    const { items, ...counts } = await get("inbox", { ...selection, count: queue.count });
    const listed = new Set(items.map(keyOf));
    const hasLost = staying(rowsOf(list.current)).some((row) => !row.isGone && !listed.has(keyOf(row)));
    const other = { ...selection, closed: isClosed ? "" : "true", count: 100 };
    const moved = hasLost && isHeld() ? (await get("inbox", other)).items : [];
    if (!isWanted()) return;
    const latest = staying(items);
    const isBack = listed.has(toFocus.current);
    update(({ shown }) => ({ latest, shown: shown?.length && isHeld() && !isBack ? held(shown, latest, moved) : latest }));
    setCounts(counts);
    setFailure(null);
    return true;
  }
  const isHeld = () => isBeingRead(list.current) || list.current?.contains(document.activeElement);
  const current = useRef(queue);
  current.current = queue;
  const rowsOf = () => current.current.shown ?? [];
  useRepeated((isWanted) => renew(isWanted).catch(setFailure), [selection, queue.count], 2000);

  useLayoutEffect(() => {
    const row = [...(list.current?.children ?? [])].find((child) => child.dataset.key === toFocus.current);
    if (row) toFocus.current = null;
    row?.focus();
  });

  const send = ({ post, brand }, closes, note) =>
    change(closes ? "close" : "reopen", { id: post.result.id, brand, note: note ?? "" });

  /** The item goes at once, so that the next can be read while the server works. */
  function act(item, note) {
    const [key, rows] = [keyOf(item), rowsOf()];
    const at = rows.findIndex((row) => keyOf(row) === key);
    const next = [...rows.slice(at + 1), ...rows.slice(0, at).reverse()].find((row) => !row.isGone);
    leaving.current.add(key);
    toFocus.current = next && keyOf(next);
    update(({ latest, done }) => ({ latest: staying(latest), shown: staying(latest), done: [...done, item] }));
    const sent = send(item, !isClosed, note).finally(() => leaving.current.delete(key));
    sent.catch(() => update(({ done }) => ({ done: done.filter((other) => other !== item) })));
    run(sent);
    return sent;
  }
  function undo() {
    const item = current.current.done.at(-1);
    if (!item) return;
    update(({ done }) => ({ done: done.slice(0, -1) }));
    toFocus.current = keyOf(item);
    run(send(item, isClosed, item.note));
  }
  function showLatest() {
    toFocus.current = queue.latest[0] && keyOf(queue.latest[0]);
    update(({ latest }) => ({ shown: latest }));
    scrollTo(0, 0);
  }
  useKeys(list, { g: showLatest, u: undo });

  if (isRefusal(failure) && !selection.words) return html`<${Refusal} message=${failure.message} />`;
  if (!queue.shown || isRefusal(failure)) return html`<${Pending} error=${failure} />`;
  const known = new Set(queue.shown.map(keyOf));
  const unseen = queue.latest.filter((item) => !known.has(keyOf(item))).length;
  const last = queue.done.at(-1);
  const text = last && `${isClosed ? "Reopened" : "Closed"} the tweet by ${handleOf(last.post.result)}.`;
  const isNarrowed = selection.words || selection.intent;
  return html`
    <div class="toolbar">
      <${Done} done=${last && { text, undo }} />
      ${unseen > 0 && html`<button class="primary" onClick=${showLatest}>Show ${number(unseen)} new</button>`}
      <p class="quiet keys for-mouse">
        ${[...KEYS, ...(mayChange ? CHANGING_KEYS : [])].map(([key, does]) => html`<span><kbd>${key}</kbd> ${does}</span>`)}
      </p>
      <${Problem} error=${error} />
    </div>
    <ol class="posts" ref=${list}>
      ${queue.shown.map((item) => html`<${Item} key=${keyOf(item)} item=${item} act=${(note) => act(item, note)} />`)}
    </ol>
    ${!queue.shown.length && html`
      <${Empty}>Nothing ${isNarrowed ? "of this kind " : ""}${isClosed ? "has been closed" : "is waiting"}.<//>
    `}
    ${queue.latest.length + leaving.current.size >= queue.count && queue.count < MOST && html`
      <button class="more" onClick=${() => update(({ count }) => ({ count: count + PAGE }))}>Show more</button>
    `}
  `;
}

/** The rows as they stand. Those that have `moved` to the other list are marked, and the end is filled up. */
function held(shown, latest, moved) {
  const now = new Map([...moved.map((item) => ({ ...item, isGone: true })), ...latest].map((i) => [keyOf(i), i]));
  const known = new Set(shown.map(keyOf));
  const rows = shown.map((row) => now.get(keyOf(row)) ?? (row.isGone && row)).filter(Boolean);
  return [...rows, ...latest.slice(latest.findLastIndex((item) => known.has(keyOf(item))) + 1)];
}

/** A key moves the focus, calls one of `commands`, or presses the control of the focused row that names it. */
function useKeys(list, commands) {
  useEffect(() => {
    function onKeyDown(event) {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, dialog")) return;
      const row = target.closest(".item");
      const step = { j: 1, k: -1, ...(row && { ArrowDown: 1, ArrowUp: -1 }) }[key];
      const controls = key === "Enter" && target !== row ? [] : (row?.querySelectorAll("[aria-keyshortcuts]") ?? []);
      const control = [...controls].find((its) => its.getAttribute("aria-keyshortcuts") === key);
      if (step) {
        const rows = [...(list.current?.children ?? [])].filter((its) => its === row || !its.matches(".gone"));
        rows[row ? rows.indexOf(row) + step : 0]?.focus();
      } else if (!(control || commands[key])) return;
      else if (!event.repeat) control ? control.click() : commands[key]();
      event.preventDefault();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}
