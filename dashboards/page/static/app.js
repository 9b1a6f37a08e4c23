// The frame: tabs, filters and warnings, around the chosen tab.

import { render } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef, useState } from "preact/hooks";
import { get, useAnswer } from "./lib/api.js";
import { forgetAll, stored } from "./lib/kept.js";
import "./lib/once.js";
import { MayChange, Server, View, html } from "./lib/page.js";
import { ALL, Link, NO_FILTERS, OWN_ZONE, go, lacksZone, useAddress } from "./lib/view.js";
import { isZone } from "./lib/words.js";
import { Refusal } from "./parts/common.js";
import { Filters } from "./parts/filters.js";
import { Sources, Staleness } from "./parts/sources.js";
import { TweetDialog } from "./parts/tweet-dialog.js";
import { Check } from "./tabs/check.js";
import { Inbox } from "./tabs/inbox.js";
import { Overview } from "./tabs/overview.js";
import { People } from "./tabs/people.js";
import { Setup } from "./tabs/setup.js";
import { Topics } from "./tabs/topics.js";
import { Tweets } from "./tabs/tweets.js";

const TABS = new Map([
  ["overview", { title: "Overview", Content: Overview, isFiltered: true }],
  ["inbox", { title: "Inbox", Content: Inbox, isFiltered: true }],
  ["topics", { title: "Topics", Content: Topics, isFiltered: true }],
  ["people", { title: "People", Content: People, isFiltered: true }],
  ["tweets", { title: "Tweets", Content: Tweets, isFiltered: true }],
  ["check", { title: "Check", Content: Check }],
  ["setup", { title: "Set up", Content: Setup }],
]);
const DAY = 86400;

/** The default period: the longest of these that the store's tweets can fill. */
function usualPeriod(span) {
  const length = span ? span[1] - span[0] : 0;
  return length >= 7 * DAY ? "7d" : length >= DAY ? "24h" : "all";
}

/** The default brand: the one that this browser chose last, or else the catalogue's first. */
function usualBrand(brands) {
  const last = stored(() => localStorage.brand);
  return brands.includes(last) ? last : (brands[0] ?? ALL);
}

/** The brand that a name in the address stands for now, and whether it has been removed. */
function brandFor(name, { brands, former }) {
  const like = (names) => names.find((other) => other.toLowerCase() === name.toLowerCase());
  const now = brands.includes(name) ? name : (like(brands) ?? former[like(Object.keys(former))]);
  return { brand: name && now !== null ? (now ?? name) : usualBrand(brands), isRemoved: now === null };
}

function App() {
  const asked = useAddress();
  const { data: state, error, at } = useAnswer(() => get("state", {}, 6000), "state", 2000);
  const tab = TABS.get(asked.tab);
  const { brand, isRemoved } = state ? brandFor(asked.brand, state) : {};
  const [removed, setRemoved] = useState(null); // {name, view}
  const filled = {
    brand,
    period: asked.period || usualPeriod(state?.span),
    zone: asked.zone && isZone(asked.zone) ? asked.zone : OWN_ZONE,
  };
  const view = useMemo(() => ({ ...asked, ...filled }), [asked, ...Object.values(filled)]);
  const hasLooked = useRef(false);
  useEffect(() => {
    if (!state || hasLooked.current) return;
    hasLooked.current = true;
    if (!location.search && !state.span && !state.brands.length) go({ tab: "setup" }, { replace: true });
  }, [state]);
  // The address names all that the figures depend on, so that a colleague who is sent it sees the same.
  useEffect(() => {
    if (!state) return;
    const named = asked.brand === ALL || brand !== ALL ? brand : "";
    if (state.brands.includes(brand)) stored(() => (localStorage.brand = brand));
    if (isRemoved) setRemoved({ name: asked.brand, view: [asked.tab, brand].join() });
    if (named !== asked.brand || lacksZone(asked)) go({ brand: named }, { replace: true });
  }, [asked, brand]);
  if (removed && removed.view !== [view.tab, brand].join()) setRemoved(null);

  const wrong = !tab
    ? `there is no tab “${asked.tab}”`
    : asked.zone && asked.zone !== view.zone && `“${asked.zone}” is no time zone`;
  return html`
    <${View} value=${view}><${Server} value=${{ state, outage: error && { error, since: at } }}>
    <${MayChange} value=${state?.may_change}>
      <${Skip} to="main">Skip to the content<//>
      ${tab?.isFiltered && html`<${Skip} to="#search">Skip to the search<//>`}
      <${Staleness} />
      <header class="top">
        <a class="logo" href="./">mood<span>wire</span></a>
        <nav aria-label="Tabs">
          ${[...TABS].map(
            ([name, { title }]) => html`
              <${Link} to=${{ ...(name !== "tweets" && NO_FILTERS), tab: name }}
                aria-current=${name === view.tab && "page"}>
                ${title}
              <//>
            `,
          )}
        </nav>
        ${state && html`<${Sources} />`}
        ${state?.may_change === false && html`
          <a class="chip" href="?sign-in" title="To change brands or labels, give the full token">Read-only</a>
        `}
        ${state?.has_token && html`
          <form method="post" action="sign-out" onSubmit=${forgetAll}><button class="chip">Sign out</button></form>
        `}
      </header>
      ${state && tab?.isFiltered && html`<${Filters} />`}
      <main tabindex="-1" aria-label=${tab?.title}>
        ${removed && tab?.isFiltered && html`
          <p class="problem removed" role="status">${removed.name} is no longer watched.</p>
        `}
        ${wrong && html`<${Refusal} message=${wrong} />`}
        ${!wrong && state && html`<${Guarded} key=${view.tab} view=${view}><${tab.Content} /><//>`}
      </main>
      ${state && view.tweet && html`<${TweetDialog} />`}
    <//><//><//>
  `;
}

function Skip({ to, children }) {
  const onClick = (event) => {
    event.preventDefault();
    document.querySelector(to).focus();
  };
  return html`<a class="skip" href="#" onClick=${onClick}>${children}</a>`;
}

/** Shows a message in place of a blank page if drawing a tab fails. */
function Guarded({ view, children }) {
  const [error, reset] = useErrorBoundary((caught) => reportError(caught));
  useEffect(() => error && reset(), [view]);
  return error ? html`<${Refusal} message="moodwire could not draw this view: ${error.message}" />` : children;
}

render(html`<${App} />`, document.getElementById("app"));
