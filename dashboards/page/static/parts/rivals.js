// A row for each brand, with a small chart of its own.

import { useKept } from "../lib/kept.js";
import { html, useServer, useView } from "../lib/page.js";
import { Link } from "../lib/view.js";
import { Trend } from "./chart.js";
import { MoodBar, Panel, useFolded } from "./common.js";
import { Change, FIGURES, Margin } from "./figure.js";
import { rankOf } from "./shifts.js";

const COLUMNS = ["net_sentiment", "negative_share", "volume", "share_of_voice"];
const CALM = 99;

/** The greatest comes first. A net sentiment counts only as far as it is sure, as in the server's ranks. */
function byFigure(name, a, b) {
  const isRanked = name === "net_sentiment";
  const size = (row) => (row[name].value ?? -9) - (isRanked ? (row[name].margin ?? 0) : 0);
  return (isRanked && (a.rank ?? Infinity) - (b.rank ?? Infinity)) || size(b) - size(a);
}

export function Rivals({ overview: { brands, edges, shifts, unmatched }, worded }) {
  const view = useView();
  const { state } = useServer();
  const [sortedBy, setSortedBy] = useKept("rivals sorted by", null);
  const shiftsOf = (brand) => shifts.filter((shift) => shift.brand === brand);
  const openOf = (brand) => shiftsOf(brand).filter((shift) => !shift.ended_at);
  const urgency = ({ brand }) => Math.min(CALM, ...openOf(brand).map(rankOf));
  const isChosen = (row) => row.brand === view.brand;
  const sorted = brands.toSorted((a, b) =>
    sortedBy ? byFigure(sortedBy, a, b) : isChosen(b) - isChosen(a) || urgency(a) - urgency(b),
  );
  const [shown, more] = useFolded(sorted, 10, "brand");

  const heading = (name) => html`
    <th class=${name} scope="col" aria-sort=${name === sortedBy ? "descending" : "none"}>
      <button title="Sort by this" onClick=${() => setSortedBy(name === sortedBy ? null : name)}>
        ${FIGURES[name].title}
      </button>
    </th>
  `;
  function cell(name, its, { brand, rank }) {
    const isNet = name === "net_sentiment";
    const doubt = isNet && !rank && (unmatched.includes(brand) ? "being matched" : "too few to rank");
    return html`
      <td class=${name}>
        <strong>${its.value}</strong>${isNet && html`<${Margin} ...${its} />`}
        ${doubt ? html`<span class="change">${doubt}</span>` : html`<${Change} ...${its} />`}
      </td>
    `;
  }
  const row = (figures) => html`
    <tr key=${figures.brand} class=${isChosen(figures) ? "chosen" : ""}>
      <th scope="row">
        <${Link} to=${{ brand: figures.brand }}>${figures.brand}<//>
        ${urgency(figures) < CALM && html` <span class="badge">incident</span>`}
        ${state.coverage[figures.brand]?.state === "silent" && html` <span class="badge">silent</span>`}
        <${MoodBar} counts=${figures} />
      </th>
      ${COLUMNS.map((name) => cell(name, worded[figures.brand][name], figures))}
      <td class="over-time"><${Trend} edges=${edges} series=${figures.series} shifts=${shiftsOf(figures.brand)} /></td>
    </tr>
  `;
  return html`
    <${Panel} title="Against the rivals" name="rivals">
      <table>
        <thead>
          <tr>
            <th scope="col">Brand</th>${COLUMNS.map(heading)}<th scope="col" class="over-time">Negative, 0 to 100%</th>
          </tr>
        </thead>
        <tbody>${shown.map(row)}</tbody>
      </table>
      ${more}
    <//>
  `;
}
