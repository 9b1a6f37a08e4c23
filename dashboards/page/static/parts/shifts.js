// Shifts, which the page calls "incidents". Each links to its own period, themes and tweets.

import { html, useView } from "../lib/page.js";
import { Link, toTweets, zoomedTo } from "../lib/view.js";
import { LABELS, brandName, counted, joined, number, percent, seconds, when } from "../lib/words.js";
import { Fold, useFolded } from "./common.js";
import { Examples } from "./post.js";

const KINDS = {
  negative: "More complaints",
  spreading: "One post is spreading",
  positive: "More praise",
  volume: "More talk",
}; // the gravest first
const ENDINGS = {
  recovered: "recovered",
  silence: "fell silent",
  "new baseline": "became the new normal",
  revised: "not borne out",
  removed: "no longer watched",
};

/** Orders shifts by severity: the gravest kind has the lowest rank. */
export const rankOf = (shift) => Object.keys(KINDS).indexOf(shift.kind);

/** A `lead` is `[text, words]`: something that stood out, and the search that finds it. */
export function Leads({ leads, within, children }) {
  const chip = ([text, words]) => html`
    <${Link} key=${words} class="chip" to=${toTweets({ ...within, words })}>${text}<//>
  `;
  return html`<p class="row">${leads.map(chip)}${children}</p>`;
}

const titleOf = (shift) => `${brandName(shift.brand)}: ${KINDS[shift.kind].toLowerCase()}`;

/** Its own brand and period, as changes to the view. */
function viewOf(shift, view) {
  const end = shift.ended_at ? Math.ceil(seconds(shift.ended_at)) : "";
  return { brand: shift.brand, ...zoomedTo(view, Math.floor(seconds(shift.started_at)), end) };
}

/** What happened, in the server's words. It leads a shift's card, and the chart of a chosen period. */
export const Summary = ({ children }) => children && html`<p class="told">${children}</p>`;

function Shift({ shift, leads }) {
  const view = useView();
  const isMood = LABELS.includes(shift.kind);
  const [minutes, unit] = shift.baseline < 1 ? [60, "an hour"] : [1, "a minute"];
  const rate = (perMinute) => number(Number((minutes * perMinute).toPrecision(2)));
  const size = isMood
    ? `${percent(shift.current)} ${shift.kind}, where ${percent(shift.baseline)} is usual`
    : `${rate(shift.current)} tweets ${unit}, where ${rate(shift.baseline)} is usual`;
  const during = viewOf(shift, view);
  const within = { ...during, label: isMood ? shift.kind : "" };
  const state = shift.ended_at
    ? `${ENDINGS[shift.ending] ?? "ended"} ${when(shift.ended_at, view.zone)}`
    : "still open";
  const facts = [
    isMood && shift.latest !== null && `now ${percent(shift.latest)} ${shift.kind}`,
    isMood && shift.multiple >= 2 && `${number(Math.round(shift.multiple))} times the usual volume`,
    counted(shift.authors, "author"),
    counted(shift.reach, "post"),
    !shift.pages && "nobody was paged",
  ];
  return html`
    <article class="shift ${shift.kind}">
      <${Summary}>${shift.summary}<//>
      <div class="row">
        <h3><${Link} to=${during} title="Show its period">${titleOf(shift)}<//></h3>
        <p class="size">${size}</p>
      </div>
      <p class="quiet">
        Since ${when(shift.started_at, view.zone)}, ${joined([state, ...facts])}
      </p>
      <${Leads} leads=${leads} within=${within}>
        <${Link} class="chip whole" to=${toTweets(within)}>All its tweets<//>
      <//>
      <${Fold} title="Examples" name=${shift.id}>
        <${Examples} examples=${shift.examples} brand=${shift.brand} within=${during} />
      <//>
    </article>
  `;
}

/** The open shifts of other brands, each as a link. */
export function Elsewhere({ shifts }) {
  const view = useView();
  const link = (shift) => html`
    <${Link} key=${shift.id} class="chip tag ${shift.kind}" to=${viewOf(shift, view)} title=${shift.summary}>
      ${titleOf(shift)}
    <//>
  `;
  const [shown, more] = useFolded(shifts, 3, "incident", "elsewhere");
  return html`<p class="row elsewhere"><span class="quiet">Open for other brands</span>${shown.map(link)}${more}</p>`;
}

export function Shifts({ shifts, leads, few, name }) {
  const [shown, more] = useFolded(shifts, few, "incident", name);
  const card = (shift) => html`<${Shift} key=${shift.id} shift=${shift} leads=${leads[shift.id]} />`;
  return html`<div class="shifts">${shown.map(card)}</div>${more}`;
}
