// What stands beside a figure: its title, its change, and the mentions that it does not count.

import { html } from "../lib/page.js";
import { Link, toTweets } from "../lib/view.js";
import { number, sum } from "../lib/words.js";

export const FIGURES = {
  net_sentiment: { title: "Net sentiment", meaning: "The positive share less the negative, from −100 to +100" },
  negative_share: { title: "Negative" },
  positive_share: { title: "Positive" },
  volume: { title: "Mentions", meaning: "All that are not left out, scored or not" },
  share_of_voice: { title: "Share of voice", meaning: "Its part of all the brands' mentions" },
};

/** The change from the period before. The server words it, as it does for the report. */
export function Change({ change, within_chance, news }) {
  const tone = within_chance ? "" : ({ good: "positive", bad: "negative" }[news] ?? "plain");
  return (
    change &&
    html`<span class="change ${tone}">${change}${within_chance && html` <abbr title="within chance">≈</abbr>`}</span>`
  );
}

/** The unscored and the left-out mentions. Each kind links to its tweets. */
export function Uncounted({ counts, words, within }) {
  const part = (kind, title, show) => {
    const total = sum(Object.values(counts[kind]));
    const link = html`<${Link} to=${toTweets({ ...within, label: "", show })}>${number(total)} ${title}<//>`;
    return total > 0 && html` <span>${link} (${words[kind]}).</span>`;
  };
  return [part("unscored", "unscored", "unscored"), part("left_out", "left out", "left-out")];
}

/** How far a figure may be off by chance. */
export const Margin = ({ margin }) => margin && html` <span class="margin" title="A 95% interval">${margin}</span>`;
