// What each source is doing, and a warning while the figures cannot be trusted to be current.

import { html, useServer, useView } from "../lib/page.js";
import { sentence, when } from "../lib/words.js";

export function Sources() {
  const { zone } = useView();
  const { state, outage } = useServer();
  const item = (source) => html`
    <li class="source ${source.stalled_s ? "negative" : "good"}" title=${source.state}>${source.state}</li>
  `;
  return html`
    <ul class="sources" aria-label="Sources">
      ${!outage && state.sources.map(item)}
      ${state.span && html`<li class="newest">Newest tweet: ${when(state.span[1], zone)}</li>`}
    </ul>
  `;
}

export function Staleness() {
  const view = useView();
  const { state, outage } = useServer();
  const causes = outage
    ? [[outage.since, outage.error.message]]
    : (state?.sources ?? []).filter((source) => source.stalled_s).map((source) => [source.stalled_s, source.state]);
  const isPartial = !outage && causes.length < state?.sources.length;
  const opening = isPartial ? "One source is not up to date" : "Not up to date";
  const line = ([since, cause]) => html`
    <p><strong>${opening}${since && ` since ${when(since, view.zone, "second")}`}:</strong> ${cause}</p>
  `;
  const rest = causes.length > 2 && html`<p>${sentence(`${causes.length - 2} more are listed with the sources`)}</p>`;
  return html`<div class="staleness" role="status">${causes.slice(0, 2).map(line)}${rest}</div>`;
}
