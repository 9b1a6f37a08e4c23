// The brand, the period and the search, and the files that hold the same view.

import { useState } from "preact/hooks";
import { addressOf } from "../lib/api.js";
import { html, useServer, useView } from "../lib/page.js";
import { ALL, go, scopeOf, selectionOf, toTweets } from "../lib/view.js";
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
  const edge = (written) => (/^\d{9,11}$/.test(written) ? when(Number(written), zone) : written);
  return period.split("..").map(edge).join(" to ").replace(/ to $/, " and after");
}

export function Filters() {
  const view = useView();
  const { state } = useServer();
  const [isPicking, setPicking] = useState(false);
  const choosePeriod = (period) => {
    setPicking(period === DATES);
    if (period !== DATES) go({ period, wider: "" });
  };
  const search = (words) => (view.tab === "tweets" ? go({ words }, { replace: true }) : go(toTweets({ words })));
  const periods = new Map([
    ...PERIODS,
    ...(PERIODS.has(view.period) ? [] : [[view.period, titleOf(view)]]),
    [DATES, "Choose dates…"],
  ]);
  return html`
    <div class="filters" role="group" aria-label="Filters">
      <select aria-label="Brand" value=${view.brand} onChange=${(event) => go({ brand: event.target.value })}>
        ${[...new Set([ALL, ...state.brands.toSorted((a, b) => a.localeCompare(b)), view.brand])].map(
          (brand) => html`<option key=${brand} value=${brand}>${brandName(brand)}</option>`,
        )}
      </select>
      <select aria-label="Period" value=${isPicking ? DATES : view.period}
        onChange=${(event) => choosePeriod(event.target.value)}>
        ${[...periods].map(([period, title]) => html`<option key=${period} value=${period}>${title}</option>`)}
      </select>
      ${isPicking && html`<${Dates} choose=${choosePeriod} />`}
      <input id="search" type="search" aria-label="Search"
        placeholder="Search: luggage -lost, #delayed, from:ann" autocomplete="off"
        value=${view.tab === "tweets" ? view.words : ""} onInput=${(event) => search(event.target.value)} />
      <span class="files">
        <a class="button" href=${addressOf("report.html", scopeOf(view))} download>Report</a>
        <a class="button" href=${addressOf("export.csv", selectionOf(view))} download aria-label="Export as CSV">CSV</a>
        <a class="button" href=${addressOf("export.xlsx", selectionOf(view))} download aria-label="Export as xlsx">
          xlsx
        </a>
      </span>
    </div>
  `;
}

function Dates({ choose }) {
  const onSubmit = (event) => {
    event.preventDefault();
    const { from, to } = event.target.elements;
    document.querySelector("[aria-label=Period]").focus();
    choose([from.value, to.value].sort().join(".."));
  };
  return html`
    <form class="row dates" onSubmit=${onSubmit}>
      <input name="from" type="date" aria-label="First day" required /> to
      <input name="to" type="date" aria-label="Last day" required />
      <button class="primary">Show</button>
    </form>
  `;
}
