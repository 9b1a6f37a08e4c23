// The brands' cards and the incidents.

import { SHAPES, element, number, percent, seconds, sum, tweetRow, when } from "./elements.js";

const ENDINGS = { recovered: "recovered", silence: "fell silent", "new baseline": "became the new normal", revised: "not borne out", removed: "no longer watched" };

function coverage({ state, until } = {}) {
  const learning = until ? `Alerts: learning, until about ${when(until)}` : "Alerts: learning";
  const text = { learning, covered: "Alerts: covered", silent: "Alerts: silent, no tweets are coming" }[state];
  return text && element(state === "silent" ? "span.toned.negative" : "span.quiet", {}, text);
}

export function brandCards(overview, chosen, go) {
  const totals = (name) => [0, 1, 2].map((n) => sum((overview.series[name] ?? []).map((counts) => counts[n])));
  const voice = sum(overview.brands.flatMap(totals));
  return ["all", ...overview.brands].map((name) => {
    const [negative, neutral, positive] = totals(name);
    const total = negative + neutral + positive;
    const share = (label, count) =>
      element(`span.share.toned.${label}`, { title: label }, `${SHAPES[label]} ${total ? percent(count / total) : "–"}`);
    const part = (label, count) => element(`i.${label}`, { style: `flex: ${count}` });
    const open = overview.shifts.find((shift) => shift.brand === name && !shift.ended_at);
    const ofVoice = name !== "all" && voice && overview.brands.length > 1 ? ` · ${percent(total / voice)} of voice` : "";
    const leftOut = Object.entries(overview.left_out[name] ?? {}).map(([reason, count]) => `${number(count)} ${reason}`);
    return element(
      "button.brand",
      { "data-key": name, "aria-pressed": name === chosen, onclick: () => go({ brand: name }) },
      element(
        "span.row",
        {},
        element("strong", {}, name === "all" ? "All tweets" : name),
        open && element(`span.badge.${open.kind}`, {}, `${SHAPES[open.kind]} incident`),
      ),
      element("span.row", {}, share("negative", negative), share("positive", positive)),
      element("span.bar", {}, part("negative", negative), part("neutral", neutral), part("positive", positive)),
      element("span.quiet", {}, `${number(total)} tweets${ofVoice}`),
      leftOut.length > 0 && element("span.quiet", {}, `Left out: ${leftOut.join(", ")}`),
      coverage(overview.coverage[name]),
    );
  });
}

const chip = (key, text, onclick, title) => element("button.chip", { "data-key": key + text, title, onclick }, text);

export function driverChips({ words, hashtags, conversations }, key, search) {
  const driver = (prefix) => (found) =>
    chip(key, prefix + found.term, () => search(found.term), `${found.count} tweets, where ${found.usual} would be usual`);
  return [...hashtags.map(driver("#")), ...words.map(driver("")), ...conversations.map(driver("thread "))];
}

export function incidentCards(shifts, go) {
  if (!shifts.length) {
    return [element("p.quiet", {}, "None in this period.")];
  }
  return shifts.slice(0, 20).map((shift, place) => {
    const byVolume = shift.kind === "volume" || shift.kind === "spreading";
    const change = byVolume
      ? `${shift.baseline.toFixed(1)} → ${shift.current.toFixed(1)} a minute${shift.kind === "spreading" ? ", copies of one post" : ""}`
      : `${percent(shift.baseline)} → ${percent(shift.current)} ${shift.kind}`;
    const during = {
      brand: shift.brand,
      label: byVolume ? "" : shift.kind,
      start: seconds(shift.started_at),
      end: shift.ended_at ? seconds(shift.ended_at) : "",
    };
    const search = (words) => go({ ...during, words }, true);
    const state = shift.ended_at ? `${ENDINGS[shift.ending]} ${when(shift.ended_at)}` : "ongoing";
    return element(
      `article.incident.${shift.kind}`,
      {},
      element("h3", {}, `${shift.brand === "all" ? "All tweets" : shift.brand}: `, element("span.toned", {}, `${SHAPES[shift.kind]} ${change}`)),
      element("p.quiet", {}, `Since ${when(shift.started_at)}, ${state} · ${number(shift.authors)} authors · ${number(shift.reach)} posts${shift.pages ? "" : " · no page sent"}`),
      element("div.row", {}, driverChips(shift.drivers, shift.id, search), chip(shift.id, "all its tweets", () => search(""))),
      element(
        "details",
        { "data-key": `${shift.id} examples`, open: place ? undefined : "" },
        element("summary.quiet", { "data-key": `${shift.id} summary` }, "Examples"),
        element("ol", {}, shift.examples.map((example) => tweetRow(example, (tweet) => go({ tweet })))),
      ),
    );
  });
}
