// How a brand did against the period before and against its rivals, and what needs attention.

import { get, useAction, useAnswer, useData } from "../lib/api.js";
import { html, useServer, useView } from "../lib/page.js";
import { ALL, Link, go, scopeOf, toTweets, zoomedTo } from "../lib/view.js";
import { brandName, when } from "../lib/words.js";
import { Chart } from "../parts/chart.js";
import { Empty, Loaded, Panel, Problem, useFolded } from "../parts/common.js";
import { Change, FIGURES, Uncounted } from "../parts/figure.js";
import { Post } from "../parts/post.js";
import { Rivals } from "../parts/rivals.js";
import { Leads, Shifts, rankOf } from "../parts/shifts.js";
import { TopicList, groupsOf } from "../parts/topic-list.js";

export function Overview() {
  const view = useView();
  const { state } = useServer();
  const answer = useData("overview", { ...scopeOf(view), steps: innerWidth < 720 ? 40 : 100 }, 2000);
  if (!state.span && !answer.error) return html`<${Waiting} />`;
  return html`<${Loaded} answer=${answer}>${(data) => html`<${Panels} ...${data} />`}<//>`;
}

function Waiting() {
  return html`
    <${Panel} title="No tweets yet">
      <p>
        They will appear here as they come.
        Meanwhile you can <${Link} to=${{ tab: "setup" }}>set up brands, topics and watch rules<//>.
      </p>
    <//>
  `;
}

function Panels({ brand, overview, leads, worded, words }) {
  const figures = overview.brands.find((row) => row.brand === brand) ?? overview.whole;
  const shifts = overview.shifts.filter((shift) => brand === ALL || shift.brand === brand);
  const open = shifts.filter((shift) => !shift.ended_at).sort((a, b) => rankOf(a) - rankOf(b) || b.reach - a.reach);
  const ended = shifts.filter((shift) => shift.ended_at);
  const hasRivals = overview.brands.length > 1;
  const marked = brand === ALL && hasRivals ? [] : shifts; // each rival's row marks its own
  return html`
    ${open.length > 0 && html`
      <${Panel} title="Open now" name="open-now"><${Shifts} shifts=${open} leads=${leads} few=${3} /><//>
    `}
    <div class="columns">
      <div>
        <${Summary} figures=${figures} overview=${overview} worded=${worded[figures.brand]} words=${words} />
        <${Panel} title="Over time" name="over-time" action=${html`<${ChartButtons} />`}>
          <${Chart} edges=${overview.edges} step=${overview.step_s} series=${figures.series} shifts=${marked} />
          <${StoodOut} />
        <//>
        ${hasRivals && html`<${Rivals} overview=${overview} worded=${worded} />`}
        <${Panel} title="Past incidents" name="past">
          ${ended.length
            ? html`<${Shifts} shifts=${ended} leads=${leads} few=${4} />`
            : html`<${Empty}>None in this period.<//>`}
        <//>
      </div>
      <div><${AnswerFirst} /><${Talk} /></div>
    </div>
  `;
}

function Summary({ figures, overview, worded, words }) {
  const view = useView();
  const { state } = useServer();
  const names = Object.keys(FIGURES).filter(
    (name) => name !== "share_of_voice" || (figures.brand !== ALL && overview.brands.length > 1),
  );
  const filters = {
    negative_share: { label: "negative" },
    positive_share: { label: "positive" },
    volume: { show: "counted" },
  };
  const tile = (name) => {
    const { value } = worded[name];
    return html`
      <div class="tile ${name}" title=${FIGURES[name].meaning}>
        <dt>${FIGURES[name].title}</dt>
        <dd class="value">${filters[name] ? html`<${Link} to=${toTweets(filters[name])}>${value}<//>` : value}</dd>
        <dd><${Change} ...${worded[name]} /></dd>
      </div>
    `;
  };
  const silence = ({ start, end }) =>
    ` No tweet at all is stored from ${when(start, view.zone)} to ${when(end, view.zone)}.`;
  return html`
    <${Panel} title=${brandName(figures.brand)} name="summary" note="${words.period}, ${view.zone}">
      <p class="verdict">${words.verdict}</p>
      <dl class="tiles">${names.map(tile)}</dl>
      <p class="quiet">
        ${words.before
          ? `Changes are from ${words.before}; ≈ marks one that is within chance.`
          : "The store does not cover the period before, so no change is shown."}
        <${Uncounted} counts=${figures} />
        ${overview.silences.map(silence)}
        ${coverageOf(state.coverage[figures.brand], view.zone)}
        ${!state.brands.length && html` No brand is watched: <${Link} to=${{ tab: "setup" }}>add yours<//>.`}
      </p>
      <${Models} period=${overview.period} />
    <//>
  `;
}

function coverageOf({ state, until } = {}, zone) {
  const learning = ` Alerts are still learning what is usual${until ? `, until about ${when(until, zone)}` : ""}.`;
  return { learning, covered: " Alerts are on.", silent: " Alerts are silent, as no tweets are coming." }[state];
}

function Models({ period: { start, end } }) {
  const view = useView();
  const { data: models = [] } = useAnswer(() => get("models", { brand: view.brand, start, end }), scopeOf(view));
  return (
    models.length > 1 &&
    html`<p class="problem">
      ${models.length} models labelled this period, the newest since about ${when(models.at(-1).first, view.zone)}.
      A change there may be the model's. <code>moodwire relabel</code> gives all tweets the present one.
    </p>`
  );
}

function ChartButtons() {
  const view = useView();
  const [run, error] = useAction();
  const toChart = (changes) => {
    document.querySelector(".chart").focus({ preventScroll: true }); // the button may disappear, and take the focus
    go(changes);
  };
  async function findWorst() {
    const hour = await get("worst-hour", scopeOf(view));
    if (!hour) throw new Error("no hour of this period has a negative mention");
    go(zoomedTo(view, hour.start, hour.end));
  }
  return html`
    <span class="row">
      <${Problem} error=${error} />
      ${view.wider && html`<button onClick=${() => toChart({ period: view.wider, wider: "" })}>Zoom out</button>`}
      <button title="The 60 minutes with the most negative mentions" onClick=${() => run(findWorst())}>
        Worst hour
      </button>
    </span>
  `;
}

/** What sets a chosen period apart from the week before it. */
function StoodOut() {
  const view = useView();
  const isChosen = view.period.includes("..");
  const { data: leads, busy } = useAnswer(async () => isChosen && get("drivers", scopeOf(view)), scopeOf(view));
  if (!leads || busy) return null;
  return html`
    <div class="stood-out">
      <h3>${leads.length ? "Stood out from the week before" : "No word stood out from the week before."}</h3>
      <${Leads} leads=${leads} />
    </div>
  `;
}

function AnswerFirst() {
  const answer = useData("to-answer", scopeOf(useView()), 5000);
  const [shown, more] = useFolded(answer.data ?? [], 4, "complaint");
  const row = ({ post, reasons }) => html`<${Post} key=${post.result.id} post=${post} note=${reasons.join(" · ")} />`;
  return html`
    <${Panel} title="Answer first" name="answer-first"
      note="Complaints with no reply from the brand's own accounts, the furthest-reaching first.">
      <${Loaded} answer=${answer}>
        ${() => (shown.length
          ? html`<ol class="posts">${shown.map(row)}</ol>${more}`
          : html`<${Empty}>No complaint is waiting.<//>`)}
      <//>
    <//>
  `;
}

function Talk() {
  const answer = useData("topics", scopeOf(useView()), 30_000);
  const group = ([title, topics]) => html`<h3>${title}</h3><${TopicList} topics=${topics.slice(0, 4)} />`;
  return html`
    <${Panel} title="What people are saying" name="talk" action=${html`<${Link} to=${{ tab: "topics" }}>All topics<//>`}>
      <${Loaded} answer=${answer}>
        ${(data) =>
          (data.topics.length ? groupsOf(data).map(group) : html`<${Empty}>Too few tweets to find themes in.<//>`)}
      <//>
    <//>
  `;
}
