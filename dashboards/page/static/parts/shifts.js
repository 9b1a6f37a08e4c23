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

function Shift({ shift, leads }) {
  const view = useView();
  const isMood = LABELS.includes(shift.kind);
  const [minutes, unit] = shift.baseline < 1 ? [60, "an hour"] : [1, "a minute"];
  const rate = (perMinute) => number(Number((minutes * perMinute).toPrecision(2)));
  const size = isMood
    ? `${percent(shift.current)} ${shift.kind}, where ${percent(shift.baseline)} is usual`
    : `${rate(shift.current)} tweets ${unit}, where ${rate(shift.baseline)} is usual`;
  const end = shift.ended_at ? Math.ceil(seconds(shift.ended_at)) : "";
  const during = { brand: shift.brand, ...zoomedTo(view, Math.floor(seconds(shift.started_at)), end) };
  const within = { ...during, label: isMood ? shift.kind : "" };
  const state = shift.ended_at
    ? `${ENDINGS[shift.ending] ?? "ended"} ${when(shift.ended_at, view.zone)}`
    : "still open";
  const facts = [counted(shift.authors, "author"), counted(shift.reach, "post"), !shift.pages && "nobody was paged"];
  return html`
    <article class="shift ${shift.kind}">
      <h3>
        <${Link} to=${during} title="Show its period">${brandName(shift.brand)}: ${KINDS[shift.kind].toLowerCase()}<//>
      </h3>
      <p class="size">${size}</p>
      <p class="quiet">
        Since ${when(shift.started_at, view.zone)}, ${joined([state, ...facts])}
      </p>
      <${Leads} leads=${leads} within=${within}><${Link} class="chip whole" to=${toTweets(within)}>All its tweets<//><//>
      <${Fold} title="Examples"><${Examples} examples=${shift.examples} brand=${shift.brand} /><//>
    </article>
  `;
}

export function Shifts({ shifts, leads, few }) {
  const [shown, more] = useFolded(shifts, few, "incident");
  const card = (shift) => html`<${Shift} key=${shift.id} shift=${shift} leads=${leads[shift.id]} />`;
  return html`<div class="shifts">${shown.map(card)}</div>${more}`;
}
