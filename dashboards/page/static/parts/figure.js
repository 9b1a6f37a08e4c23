// What stands beside a figure: its title, its change, and the mentions that it does not count.

import { html } from "../lib/page.js";
import { Link, toTweets } from "../lib/view.js";
import { languageName, number, sum } from "../lib/words.js";

export const FIGURES = {
  net_sentiment: { title: "Net sentiment", meaning: "The positive share less the negative, from −100 to +100" },
  negative_share: { title: "Negative" },
  positive_share: { title: "Positive" },
  volume: { title: "Mentions", meaning: "Those that have a label and are not left out" },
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
export function Uncounted({ counts, within }) {
  const part = (byKind, title, show, name) => {
    const kinds = Object.entries(byKind).sort((a, b) => b[1] - a[1]);
    const total = sum(kinds.map(([, count]) => count));
    const listed = kinds.map(([kind, count]) => `${number(count)} ${name(kind)}`).join(", ");
    return (
      total > 0 &&
      html` <span><${Link} to=${toTweets({ ...within, show })}>${number(total)} ${title}<//> (${listed}).</span>`
    );
  };
  return [
    part(counts.unscored, "unscored", "unscored", (code) => `in ${languageName(code)}`),
    part(counts.left_out, "left out", "left-out", String),
  ];
}
