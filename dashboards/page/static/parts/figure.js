// A figure's change from the period before. The server words it, as it does for the report.

import { html } from "../lib/html.js";

export const FIGURES = {
  net_sentiment: { title: "Net sentiment", meaning: "The positive share less the negative, from −100 to +100" },
  negative_share: { title: "Negative" },
  positive_share: { title: "Positive" },
  volume: { title: "Mentions", meaning: "Those that have a label and are not left out" },
  share_of_voice: { title: "Share of voice", meaning: "Its part of all the brands' mentions" },
};

export function Change({ change, within_chance, news }) {
  const tone = within_chance ? "" : ({ good: "positive", bad: "negative" }[news] ?? "plain");
  return (
    change &&
    html`<span class="change ${tone}">${change}${within_chance && html` <abbr title="within chance">≈</abbr>`}</span>`
  );
}
