// The overview's panels on the inbox, and on what people want.

import { useData } from "../lib/api.js";
import { html, useView } from "../lib/page.js";
import { Link, scopeOf, toTab, toTweets } from "../lib/view.js";
import { counted, number, percent, sum } from "../lib/words.js";
import { Loaded, Panel } from "./common.js";

export function Care({ replies }) {
  const answer = useData("inbox", { ...scopeOf(useView()), count: 1 }, 10_000);
  const link = (count, text, intent = "") =>
    html`<${Link} to=${toTab("inbox", { intent })}>${number(count)} ${text}<//>`;
  function lines({ waiting, older }) {
    const total = sum(Object.values(waiting));
    return html`
      <p class="waiting-count">
        ${total || older ? link(total, "waiting for an answer") : "Nothing is waiting for an answer."}
      </p>
      <p class="row">
        ${waiting.harm > 0 && link(waiting.harm, "of harm", "harm")}
        ${waiting.leaving > 0 && link(waiting.leaving, "of leaving", "leaving")}
      </p>
      <${Unread} older=${older} />
    `;
  }
  return html`
    <${Panel} title="Inbox" name="care">
      <${Loaded} answer=${answer}>${lines}<//>
      ${replies && html`<p class="replies">${replies.words}</p>`}
    <//>
  `;
}

/** The inbox reads only so many of a period's mentions. */
export const Unread = ({ older }) => older > 0 && html`
  <p class="caveat">
    This leaves out ${counted(older, "older mention")}, as there are too many. Choose earlier dates to see them.
  </p>
`;

export function Wants({ intents }) {
  const rows = Object.entries(intents).filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
  const total = sum(Object.values(intents));
  const row = ([intent, count]) => html`
    <li key=${intent}>
      <${Link} to=${toTweets({ intent, show: "included" })}>${intent}<//>
      <span class="extent"><i style=${{ width: `${(100 * count) / rows[0][1]}%` }} /></span>
      <strong>${number(count)}</strong>
      <span class="quiet">${percent(count / total)}</span>
    </li>
  `;
  return total > 0 && html`<${Panel} title="What people want" name="split"><ol>${rows.map(row)}</ol><//>`;
}
