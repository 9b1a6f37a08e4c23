// The tweets of the view, newest first, to the last one.

import { useMemo, useRef, useState } from "preact/hooks";
import { get, isRefusal, post, useAction, useData, useRepeated, useSettled } from "../lib/api.js";
import { useKeptForVisit } from "../lib/kept.js";
import { html, useView } from "../lib/page.js";
import { NO_FILTERS, filtersOf, go, selectionOf } from "../lib/view.js";
import { LABELS, about, counted, languageName, number, sum } from "../lib/words.js";
import { Empty, Panel, Pending, Problem, Refusal } from "../parts/common.js";
import { Uncounted } from "../parts/figure.js";
import { Post, isBeingRead } from "../parts/post.js";

const FIRST = 30;
const MORE = 200;
const MOST_AT_ONCE = 1000;
const KINDS = [
  ["Any label", {}],
  ["Negative", { label: "negative" }],
  ["Neutral", { label: "neutral" }],
  ["Positive", { label: "positive" }],
  ["Counted", { show: "counted" }],
  ["Not left out", { show: "included" }],
  ["Unscored", { show: "unscored" }],
  ["Left out", { show: "left-out" }],
  ["Corrected", { corrected: "true" }],
];

const byLabel = (counts) => LABELS.map((label) => `${number(counts[label])} ${label}`).join(", ");
const totalOf = ({ negative, neutral, positive, unscored, left_out }) =>
  sum([negative, neutral, positive, ...Object.values({ ...unscored, ...left_out })]);

export function Tweets() {
  const view = useView();
  const words = useSettled(view.words);
  const selection = selectionOf({ ...view, words });
  const { data: counts, error, busy } = useData("count", selection);
  // A bad search is shown beside the box, where it can be mended. Any other refusal comes from a bad link.
  if (isRefusal(error) && !words) return html`<${Refusal} message=${error.message} />`;
  return html`
    <${Panel} title=${counts && !busy ? `${about(counts.estimated)}${counted(totalOf(counts), "tweet")}` : "Tweets"}
      name="feed" action=${html`<${Narrowing} />`}>
      ${counts && html`
        <p class="quiet note" aria-busy=${Boolean(busy)}>
          ${counts.words}, ${view.zone}.${!view.label && ` ${byLabel(counts)}.`}
          <${Uncounted} counts=${counts} words=${counts.uncounted} within=${filtersOf(view)} />
        </p>
      `}
      <${Feed} key=${JSON.stringify(selection)} selection=${selection}
        total=${counts && !busy && !counts.estimated ? totalOf(counts) : 0} />
    <//>
  `;
}

function Narrowing() {
  const view = useView();
  const { label, show, corrected } = NO_FILTERS;
  const chosen = KINDS.findLastIndex(([, filters]) =>
    Object.entries(filters).every(([name, value]) => view[name] === value),
  );
  const menu = useRef();
  const drop = (name) => {
    menu.current.focus();
    go({ [name]: "" });
  };
  const titles = { copies: "copies of one post", language: `language: ${languageName(view.language)}` };
  const chip = (name) => view[name] && html`
    <button class="chip" title="Remove this filter" onClick=${() => drop(name)}>
      ${titles[name] ?? `${name}: ${view[name]}`} ×
    </button>
  `;
  return html`
    <span class="row">
      ${["topic", "author", "intent", "source", "language", "copies"].map(chip)}
      <select ref=${menu} aria-label="Label" value=${chosen}
        onChange=${(event) => go({ label, show, corrected, ...KINDS[event.target.value][1] })}>
        ${KINDS.map(([title], n) => html`<option value=${n}>${title}</option>`)}
      </select>
    </span>
  `;
}

/** New tweets flow in at the top. While the list is being read they wait, behind a button that says so. */
function Feed({ selection, total }) {
  const [feed, setFeed] = useKeptForVisit(`feed ${JSON.stringify(selection)}`, null); // {posts, next, waiting}
  const [failure, setFailure] = useState(null);
  const [run, error] = useAction();
  const [list, isFetching] = [useRef(), useRef(false)];

  async function renew(isWanted) {
    const ids = idsOnScreen(list.current);
    const [head, stored] = await Promise.all([get("feed", { ...selection, count: FIRST }), post("posts", { ids })]);
    if (!isWanted()) return;
    const isHeld = isFetching.current || isBeingRead(list.current);
    setFeed((last) => (last?.posts.length && (isHeld || last.isLong) ? held(last, ids, stored, head) : head));
    setFailure(null);
    return true;
  }
  useRepeated((isWanted) => renew(isWanted).catch(setFailure), selection, 2000);

  /** At the end of the list, it reads the whole list again, since a late tweet may belong anywhere in it. */
  async function fetchMore() {
    if (feed.next) {
      const more = await get("feed", { ...selection, count: MORE, after: feed.next });
      return (last) =>
        last.next === feed.next ? { ...last, posts: [...last.posts, ...more.posts], next: more.next } : last;
    }
    let whole = { posts: [], next: "" };
    while (whole.next !== null && whole.posts.length < feed.posts.length + MOST_AT_ONCE) {
      const more = await get("feed", { ...selection, count: MOST_AT_ONCE, after: whole.next });
      whole = { posts: [...whole.posts, ...more.posts], next: more.next };
    }
    return () => whole;
  }
  async function showMore() {
    if (isFetching.current || !(feed.next || missing)) return;
    isFetching.current = true;
    const grown = await fetchMore().finally(() => (isFetching.current = false));
    setFeed((last) => ({ ...grown(last), isLong: true }));
  }
  function showNewest() {
    setFeed(feed.waiting.head);
    list.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  if (!feed || isRefusal(failure)) return html`<${Pending} error=${failure} />`;
  const { posts, next, waiting } = feed;
  // A list that is not held is replaced whole at each turn, and so lacks nothing.
  const missing = !next && feed.isHeld ? Math.max(0, total - posts.length - (waiting?.count ?? 0)) : 0;
  const end = missing ? `Show ${number(missing)} more that came since` : `That is all ${number(posts.length)}`;
  if (!posts.length) return html`<${Empty}>No tweet matches. Try a longer period, or fewer filters.<//>`;
  return html`
    <div class="waiting">
      ${waiting && html`
        <button class="primary" onClick=${showNewest}>
          Paused while you read. Show ${waiting.count}${waiting.count === FIRST ? " or more" : ""} new
        </button>
      `}
    </div>
    <ol class="posts" ref=${list} tabindex="-1">
      ${posts.map((shown) => html`<${Row} key=${shown.result.id} post=${shown} />`)}
    </ol>
    <${Problem} error=${error} />
    <button class="more" aria-disabled=${!next && !missing} onClick=${() => run(showMore())}>
      ${next ? `Show more (${number(posts.length)} so far)` : end}
    </button>
  `;
}

/** A row is drawn again only when its post changes, as there may be thousands. */
const Row = ({ post }) => useMemo(() => html`<${Post} post=${post} />`, [post]);

/** The feed held in place: the rows that were asked about are refreshed, and new posts are only counted. */
function held(feed, asked, stored, head) {
  const now = new Map([...asked.map((id) => [id, null]), ...stored.map((shown) => [shown.result.id, shown])]);
  const posts = feed.posts
    .map((shown) => (now.has(shown.result.id) ? now.get(shown.result.id) : shown))
    .filter(Boolean);
  const [known, oldest] = [new Set(posts.map(({ result }) => result.id)), Date.parse(posts.at(-1)?.result.created_at)];
  const count = head.posts.filter(
    ({ result }) => !known.has(result.id) && !(Date.parse(result.created_at) <= oldest),
  ).length;
  return { ...feed, posts, isHeld: true, waiting: count ? { count, head } : null };
}

/** The ids of the posts on screen or within two screens, so that what is scrolled to is already current. */
function idsOnScreen(list) {
  const isNear = (row) => Math.abs(row.getBoundingClientRect().top - innerHeight / 2) < 2.5 * innerHeight;
  return [...(list?.children ?? [])].filter(isNear).map((row) => row.dataset.id);
}
