// The mentions that call for an answer, for a team to work through.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { change, get, isRefusal, post, useAction, useAnswer, useRepeated, useSettled } from "../lib/api.js";
import { useKeptForVisit } from "../lib/kept.js";
import { html, useServer, useView } from "../lib/page.js";
import { Link, go, selectionOf } from "../lib/view.js";
import { number, sum } from "../lib/words.js";
import { Done, Empty, Panel, Pending, Problem, Refusal } from "../parts/common.js";
import { Unread } from "../parts/details.js";
import { Item, keyOf } from "../parts/inbox-item.js";
import { Keys, useKeys } from "../parts/inbox-keys.js";
import { handleOf, isBeingRead } from "../parts/post.js";

const PAGE = 30;
const MOST = 990;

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
      <p class="quiet note">${counts && html`${counts.words}, ${view.zone}. <${Earlier} ...${counts} />`}</p>
      <${Unread} older=${counts?.older} />
      <${Intents} waiting=${counts?.waiting ?? {}} />
      <${Keys} />
      <${Queue} key=${JSON.stringify(selection)} selection=${selection} setCounts=${setCounts} />
    <//>
  `;
}

/** An empty inbox must not hide what still waits from before the period. */
function Earlier({ start }) {
  const view = useView();
  const { state } = useServer();
  const period = `..${start}`;
  const before = { ...selectionOf(view), period, closed: "", count: 1 };
  const ask = async () => state.span?.[0] < start && get("inbox", before);
  const { data, busy } = useAnswer(ask, [view.brand, view.period, view.zone, view.words], 60_000);
  const count = !busy && data ? sum(Object.values(data.waiting)) : 0;
  const words = `${data?.older ? "At least " : ""}${number(count)} from before it still wait`;
  return count > 0 && html`<${Link} to=${{ period, wider: "", closed: "" }}>${words}<//>.`;
}

function Intents({ waiting }) {
  const view = useView();
  const { state } = useServer();
  const offered = state.intents.filter((intent) => view.closed || waiting[intent] > 0 || intent === view.intent);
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
  const name = `inbox ${JSON.stringify(selection)}`;
  // `shown` are the rows, `latest` is the server's last list, and `done` has the reader's own actions.
  const [queue, setQueue] = useKeptForVisit(name, { shown: null, latest: [], done: [], count: PAGE });
  const [failure, setFailure] = useState(null);
  const [run, error] = useAction();
  const list = useRef();
  const leaving = useRef(new Set()); // the keys of the items that the server may not know to be gone
  const toFocus = useRef(null); // the key of the item that takes the focus once it is drawn
  const rows = useRef(); // `renew` outlives this drawing, and must see the present rows.
  rows.current = queue.shown ?? [];
  const isClosed = Boolean(selection.closed);
  const update = (changes) => setQueue((last) => ({ ...last, ...changes(last) }));
  const staying = (items) => items.filter((item) => !leaving.current.has(keyOf(item)));
  const isHeld = () => isBeingRead(list.current) || list.current?.contains(document.activeElement);

  async function renew(isWanted) {
    const { items, ...counts } = await get("inbox", { ...selection, count: queue.count });
    const listed = new Set(items.map(keyOf));
    const wasHeld = isHeld();
    const lost = wasHeld ? rows.current.filter((row) => !listed.has(keyOf(row))) : [];
    const fates = lost.length ? await fatesOf(lost, selection) : [];
    if (!isWanted()) return;
    const latest = staying(items);
    const isStill = wasHeld && !listed.has(toFocus.current); // An undo brings its item back.
    update(() => ({ latest, shown: isStill ? held(rows.current, latest, fates) : latest }));
    setCounts(counts);
    setFailure(null);
    return true;
  }
  useRepeated((isWanted) => renew(isWanted).catch(setFailure), [selection, queue.count], 2000);

  useLayoutEffect(() => {
    const row = [...(list.current?.children ?? [])].find((child) => child.dataset.key === toFocus.current);
    if (row) toFocus.current = null;
    row?.focus();
  });

  const send = (item, closes, note) =>
    change(closes ? "close" : "reopen", { id: item.post.result.id, brand: item.brand, note: note ?? "" });

  /** The item goes at once, so that the next can be read while the server works. */
  function act(item, note) {
    const [key, { shown }] = [keyOf(item), queue];
    const at = shown.indexOf(item);
    const next = [...shown.slice(at + 1), ...shown.slice(0, at).reverse()].find((row) => !row.gone);
    leaving.current.add(key);
    toFocus.current = next && keyOf(next);
    update(({ latest, done }) => ({ latest: staying(latest), shown: staying(latest), done: [...done, item] }));
    const sent = send(item, !isClosed, note).finally(() => leaving.current.delete(key));
    sent.catch(() => update(({ done }) => ({ done: done.filter((other) => other !== item) })));
    run(sent);
    return sent;
  }
  function undo() {
    const item = queue.done.at(-1);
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
  const text = last && `${isClosed ? "Reopened" : "Closed"}: ${handleOf(last.post.result)}`;
  const isNarrowed = selection.words || selection.intent;
  return html`
    <div class="toolbar">
      <${Done} done=${last && { text, undo }} />
      ${unseen > 0 && html`<button class="primary" onClick=${showLatest}>Show ${number(unseen)} new</button>`}
      <${Problem} error=${error ?? (failure?.status === 500 && failure)} />
    </div>
    <ol class="posts" ref=${list}>
      ${queue.shown.map((item) => html`<${Item} key=${keyOf(item)} item=${item} act=${(note) => act(item, note)} />`)}
    </ol>
    ${!queue.shown.length && html`
      <${Empty}>Nothing ${isNarrowed ? "of this kind " : ""}${isClosed ? "has been closed" : "is waiting"}.<//>
    `}
    ${queue.latest.length + leaving.current.size >= queue.count && html`
      <button class="more" disabled=${queue.count >= MOST}
        onClick=${() => update(({ count }) => ({ count: count + PAGE }))}>
        ${queue.count < MOST ? "Show more" : `These are the first ${MOST}. Narrow the list to see others.`}
      </button>
    `}
  `;
}

/**
 * What became of rows that the server no longer lists. One that was closed or reopened is `gone`, and a deleted one is
 * left out. Any other was corrected, or pushed down by new items, and stays for now.
 */
async function fatesOf(rows, selection) {
  const other = { ...selection, closed: selection.closed ? "" : "true", count: 100 };
  const ids = rows.map((row) => row.post.result.id);
  const [{ items }, stored] = await Promise.all([get("inbox", other), post("posts", { ids })]);
  return rows.flatMap((row) => {
    const now = stored.find(({ result }) => result.id === row.post.result.id);
    return now ? { ...row, post: now, gone: items.find((item) => keyOf(item) === keyOf(row)) ?? row.gone } : [];
  });
}

/** The rows in their places, each as it is now, and after them the items that have moved up to the list's end. */
function held(shown, latest, fates) {
  const now = new Map([...fates, ...latest].map((item) => [keyOf(item), item]));
  const known = new Set(shown.map(keyOf));
  const rows = shown.flatMap((row) => now.get(keyOf(row)) ?? []);
  return [...rows, ...latest.slice(latest.findLastIndex((item) => known.has(keyOf(item))) + 1)];
}
