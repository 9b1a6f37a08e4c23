// The frame: tabs, filters and warnings, around the chosen tab.

import { render } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef } from "preact/hooks";
import { get, useAnswer } from "./lib/api.js";
import { MayChange, Server, View, html } from "./lib/page.js";
import { Link, NO_FILTERS, go, useAddress } from "./lib/view.js";
import { isZone } from "./lib/words.js";
import { Refusal } from "./parts/common.js";
import { Filters } from "./parts/filters.js";
import { Sources, Staleness } from "./parts/sources.js";
import { TweetDialog } from "./parts/tweet-dialog.js";
import { Check } from "./tabs/check.js";
import { Overview } from "./tabs/overview.js";
import { People } from "./tabs/people.js";
import { Setup } from "./tabs/setup.js";
import { Topics } from "./tabs/topics.js";
import { Tweets } from "./tabs/tweets.js";

const TABS = new Map([
  ["overview", { title: "Overview", Content: Overview, isFiltered: true }],
  ["topics", { title: "Topics", Content: Topics, isFiltered: true }],
  ["people", { title: "People", Content: People, isFiltered: true }],
  ["tweets", { title: "Tweets", Content: Tweets, isFiltered: true }],
  ["check", { title: "Check", Content: Check }],
  ["setup", { title: "Set up", Content: Setup }],
]);
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const DAY = 86400;

/** The default period: the longest of these that the store's tweets can fill. */
function usualPeriod(span) {
  const length = span ? span[1] - span[0] : 0;
  return length >= 7 * DAY ? "7d" : length >= DAY ? "24h" : "all";
}

function App() {
  const asked = useAddress();
  const { data: state, error, at } = useAnswer(() => get("state", {}, 6000), "state", 2000);
  const tab = TABS.get(asked.tab);
  const filled = {
    brand: spelt(asked.brand, state?.brands ?? []),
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
      </header>
      ${state && tab?.isFiltered && html`<${Filters} />`}
      <main tabindex="-1" aria-label=${tab?.title}>
        ${wrong && html`<${Refusal} message=${wrong} />`}
        ${!wrong && state && html`<${Guarded} key=${view.tab}><${tab.Content} /><//>`}
      </main>
      ${state && view.tweet && html`<${TweetDialog} />`}
    <//><//><//>
  `;
}

function spelt(name, known) {
  return known.includes(name) ? name : (known.find((other) => other.toLowerCase() === name.toLowerCase()) ?? name);
}

function Skip({ to, children }) {
  const onClick = (event) => {
    event.preventDefault();
    document.querySelector(to).focus();
  };
  return html`<a class="skip" href="#" onClick=${onClick}>${children}</a>`;
}

/** Shows a message in place of a blank page if drawing a tab fails. */
function Guarded({ children }) {
  const [error] = useErrorBoundary((caught) => reportError(caught));
  return error ? html`<${Refusal} message="moodwire could not draw this view: ${error.message}" />` : children;
}

render(html`<${App} />`, document.getElementById("app"));
