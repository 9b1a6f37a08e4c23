// The mentions that the figures do not count, each kind leading to its tweets.

import { html } from "../lib/html.js";
import { Link, toTweets } from "../lib/view.js";
import { languageName, number, sum } from "../lib/words.js";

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
