// The brand, the period and the search, and the files that hold the same view.

import { useState } from "preact/hooks";
import { addressOf } from "../lib/api.js";
import { html, useServer, useView } from "../lib/page.js";
import { ALL, OWN_ZONE, filtersOf, follow, go, isSearched, scopeOf, selectionOf, toTweets } from "../lib/view.js";
import { brandName, when } from "../lib/words.js";

const PERIODS = new Map([
  ["1h", "1 hour"],
  ["6h", "6 hours"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["yesterday", "Yesterday"],
  ["last-week", "Last week"],
  ["last-month", "Last month"],
  ["all", "All time"],
]);
const DATES = "dates";

/** The title of a period that is not in the menu. */
function titleOf({ period, zone }) {
  function edge(written) {
    if (/^\d{9,11}$/.test(written)) return when(Number(written), zone);
    return /^\d{4}-\d\d-\d\d$/.test(written) && Date.parse(written) ? when(written, "UTC", "date") : written;
  }
  const [from, to = from] = period.split("..").map(edge);
  if (!from || !to) return from ? `${from} and after` : `Until ${to}`;
  const [day] = from.split(", ");
  return from === to ? from : `${from} to ${to.replace(`${day}, `, "")}`;
}

export function Filters() {
  const view = useView();
  const { state } = useServer();
  const [pickingIn, setPickingIn] = useState(null); // The form for dates lasts only as long as this view.
  const isPicking = pickingIn === view;
  const choosePeriod = (period) => (period === DATES ? setPickingIn(view) : go({ period, wider: "" }));
  function search({ target }) {
    if (isSearched(view)) return go({ words: target.value }, { replace: true });
    follow(toTweets({ words: target.value }), { isTyping: true });
  }
  const periods = new Map([
    ...PERIODS,
    ...(PERIODS.has(view.period) ? [] : [[view.period, titleOf(view)]]),
    [DATES, "Choose dates…"],
  ]);
  const isOfBrands = view.tab === "inbox" && state.brands.length > 0;
  const nameOf = (brand) => (brand === ALL && isOfBrands ? "All brands" : brandName(brand));
  return html`
    <div class="filters" role="group" aria-label="Filters">
      <select aria-label="Brand" value=${view.brand} onChange=${(event) => go({ brand: event.target.value })}>
        ${[...new Set([...state.brands.toSorted((a, b) => a.localeCompare(b)), ALL, view.brand])].map(
          (brand) => html`<option key=${brand} value=${brand}>${nameOf(brand)}</option>`,
        )}
      </select>
      <select aria-label="Period" value=${isPicking ? DATES : view.period}
        onChange=${(event) => choosePeriod(event.target.value)}>
        ${[...periods].map(([period, title]) => html`<option key=${period} value=${period}>${title}</option>`)}
      </select>
      ${isPicking && html`<${Dates} choose=${choosePeriod} cancel=${() => setPickingIn(null)} />`}
      ${view.zone !== OWN_ZONE && html`
        <button class="chip" title="Use your own time zone" onClick=${() => go({ zone: "" })}>
          Times in ${view.zone} ×
        </button>
      `}
      <input id="search" type="search" aria-label="Search" placeholder="Search: luggage -lost, intent:harm, from:ann"
        autocomplete="off" value=${isSearched(view) ? view.words : ""} onInput=${search} />
      ${view.tab !== "inbox" && html`<${Files} />`}
    </div>
  `;
}

function Files() {
  const view = useView();
  const { words = "", topic = "" } = filtersOf(view);
  const table = (suffix, title) => html`
    <a class="button" href=${addressOf(`export.${suffix}`, selectionOf(view))} download aria-label="Export as ${title}">
      ${title}
    </a>
  `;
  return html`
    <span class="files">
      <a class="button" href=${addressOf("report.html", { ...scopeOf(view), words, topic })} download>Report</a>
      ${table("csv", "CSV")}${table("xlsx", "xlsx")}
    </span>
  `;
}

function Dates({ choose, cancel }) {
  const onSubmit = (event) => {
    event.preventDefault();
    const { from, to } = event.target.elements;
    document.querySelector("[aria-label=Period]").focus();
    choose([from.value, to.value].sort().join(".."));
  };
  return html`
    <form class="row dates" onSubmit=${onSubmit} onKeyDown=${(event) => event.key === "Escape" && cancel()}>
      <input name="from" type="date" aria-label="First day" required /> to
      <input name="to" type="date" aria-label="Last day" required />
      <button class="primary">Show</button><button type="button" onClick=${cancel}>Cancel</button>
    </form>
  `;
}
