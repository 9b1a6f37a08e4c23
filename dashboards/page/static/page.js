// The view lives in the address, so that it can be linked. Each change, and a timer, redraws it.

import { drawCharts } from "./charts.js";
import { $, element, show, tweetRow, when } from "./elements.js";
import { brandCards, driverChips, incidentCards } from "./panels.js";
import { tweetView } from "./tweet.js";

const DEFAULTS = { brand: "all", last: "86400", start: "", end: "", label: "", words: "", tweet: "" };
const PERIODS = { "1 hour": "3600", "6 hours": "21600", "24 hours": "86400", "7 days": "604800", All: "0" };
const PAGE = 30;
const MOST_TWEETS = 990;
const REFRESH_MS = 2000;
let count = PAGE;
let latest = 0;
let typing;

const view = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.search)) });

function go(changes, toFeed = false, remember = "pushState") {
  clearTimeout(typing);
  const wanted = { ...view(), words: $("words").value, ...changes };
  const entries = Object.entries(wanted).filter(([name, value]) => String(value) !== DEFAULTS[name]);
  history[remember](null, "", `?${new URLSearchParams(entries)}`);
  if (!("tweet" in changes)) count = PAGE;
  if (toFeed) $("feed-panel").scrollIntoView({ behavior: "smooth", block: "nearest" });
  showView();
}

async function ask(path, options) {
  const reply = await fetch(`api/${path}`, options);
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

function showView() {
  const { words, label, tweet } = view();
  $("words").value = words;
  $("label").value = label;
  if (tweet) showTweet(tweet);
  else $("tweet").close();
  refresh(true);
  showDrivers().catch(() => show($("drivers"), [])); // refresh says what is wrong
}

async function showTweet(id, label, brand) {
  const close = () => $("tweet").close();
  try {
    if (label) {
      const headers = { "content-type": "application/json" };
      await ask("correction", { method: "POST", headers, body: JSON.stringify({ id, label, brand }) });
      refresh(true);
    }
    const detail = await ask(`tweet?${new URLSearchParams({ id })}`);
    show($("tweet"), tweetView(detail, (...chosen) => showTweet(id, ...chosen), close));
  } catch (error) {
    show($("tweet"), [element("p", {}, error.message), element("button", { onclick: close }, "Close")]);
  }
  if (view().tweet === id && !$("tweet").open) $("tweet").showModal();
}

async function refresh(asked) {
  const turn = ++latest;
  const { brand, last, start, end, label, words } = view();
  try {
    const offset = -60 * new Date().getTimezoneOffset();
    const overview = await ask(`overview?${new URLSearchParams({ last, start, end: end || Date.now() / 1000, offset })}`);
    const selection = new URLSearchParams({ brand, label, words, start: start || overview.start, end: end || overview.end });
    // The feed holds still while it is being read.
    const reading = !asked && $("feed").matches(":hover, :focus-within");
    const feed = reading ? null : await ask(`feed?${selection}&count=${count}`).catch((error) => error);
    if (turn !== latest) return;

    const shifts = overview.shifts.filter((shift) => brand === "all" || shift.brand === brand);
    const period = ([title, span]) =>
      element("button", { "data-key": span, "aria-pressed": !start && span === last, onclick: () => go({ last: span, start: "", end: "" }) }, title);
    show($("periods"), Object.entries(PERIODS).map(period));
    show($("brands"), brandCards(overview, brand, go));
    show($("incidents"), incidentCards(shifts, go));
    drawCharts(overview, brand, shifts, (from, to) => go({ start: Math.floor(from), end: Math.ceil(to) }));
    if (feed instanceof Error) {
      show($("feed"), [element("li.quiet", {}, feed.message)]); // such as an operator that we lack
      $("more").hidden = true;
    } else if (feed) {
      const seenByBrand = (tweet) => ({ ...tweet, ...tweet.mentions.find((mention) => mention.brand === brand) });
      const rows = feed.map((tweet) => tweetRow(seenByBrand(tweet), (id) => go({ tweet: id })));
      show($("feed"), rows.length ? rows : [element("li.quiet", {}, "No tweet matches.")]);
      $("more").hidden = feed.length < count || count >= MOST_TWEETS;
    }
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    $("period").textContent = `${when(1000 * overview.start)} to ${when(1000 * overview.end)}, ${zone}. Drag across a chart to zoom in.`;
    $("export").href = `api/export.csv?${selection}`;
    $("worst").onclick = () => goToWorstHour(selection);
    setStatus(overview.status, "");
  } catch (error) {
    setStatus(`Not up to date: ${error instanceof TypeError ? "moodwire does not answer" : error.message}`, "lost");
  }
}

async function goToWorstHour(selection) {
  const start = await ask(`worst-hour?${selection}`);
  if (start === null) show($("drivers"), [element("span.quiet", {}, "No tweet in this period is negative.")]);
  else go({ start, end: start + 3600, label: "negative", words: "" });
}

/** What sets a chosen period apart from the week before it. */
async function showDrivers() {
  const chosen = () => {
    const { brand, label, start, end } = view();
    return `${new URLSearchParams({ brand, label, start, end })}`;
  };
  const asked = chosen();
  if (!view().start) return show($("drivers"), []);
  const chips = driverChips(await ask(`drivers?${asked}`), "period", (words) => go({ words }, true));
  const title = chips.length ? "Stood out from the week before:" : "No word stood out from the week before.";
  if (asked === chosen()) show($("drivers"), [element("span.quiet", {}, title), ...chips]);
}

function setStatus(text, className) {
  if ($("status").textContent !== text) Object.assign($("status"), { textContent: text, className });
}

async function keepFresh() {
  if (!document.hidden) await refresh(false);
  setTimeout(keepFresh, REFRESH_MS);
}

$("words").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => go({}, false, "replaceState"), 250);
};
$("label").onchange = () => go({ label: $("label").value });
$("more").onclick = () => {
  count = Math.min(count + 2 * PAGE, MOST_TWEETS);
  refresh(true);
};
$("tweet").onclose = () => view().tweet && go({ tweet: "" });
addEventListener("popstate", showView);
showView();
setTimeout(keepFresh, REFRESH_MS);
