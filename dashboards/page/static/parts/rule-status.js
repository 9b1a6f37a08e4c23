// What has become of a watch rule: what it matched, who is told, and what failed.

import { html, useView } from "../lib/page.js";
import { ALL, Link, toTweets } from "../lib/view.js";
import { counted, when } from "../lib/words.js";

/** It has no `status` until the process that sends notices has seen it. */
export function RuleStatus({ rule, status }) {
  const { zone } = useView();
  if (!status) return html`<p class="quiet rule-status">It is not in force until moodwire is reading tweets.</p>`;
  const { routes, matches, last_match_at, waiting, dropped, failures } = status;
  const toMatches = toTweets({ brand: ALL, words: rule.query || rule.name, period: "all", wider: "" });
  const problems = [
    !routes.length && "No route takes this rule, so nobody is told. Add one under [routes] in moodwire.toml.",
    ...Object.entries(failures).map(([route, cause]) => `The route ${route} is failing: ${cause}`),
    dropped > 0 && `${counted(dropped, "notice")} could not be delivered.`,
  ];
  return html`
    <div class="rule-status">
      <p class="quiet">
        ${matches
          ? `${counted(matches, "new match", "new matches")}, the last on ${when(last_match_at, zone)}. `
          : "No new match yet. "}
        ${routes.length > 0 && `It goes to ${routes.join(", ")}. `}
        ${waiting > 0 && `${counted(waiting, "notice is", "notices are")} waiting. `}
        <${Link} to=${toMatches}>See the stored tweets that match<//>.
      </p>
      ${problems.filter(Boolean).map((problem) => html`<p class="problem">${problem}</p>`)}
    </div>
  `;
}
