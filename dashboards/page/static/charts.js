// Mood and volume over time, with incidents shaded.

import { $, LABELS, SHAPES, seconds, sum } from "./elements.js";

const FEWEST_FOR_A_SHARE = 10;
const WIDEST_REACH = 8; // steps to each side
const MOST_LINES = 6;
// Okabe and Ito's colours, each with a dash of its own.
const COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly knows no time zones, and reads some markup in names.
const local = (time) => new Date(1000 * time).toLocaleString("sv");
const plain = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** A step with few tweets takes in its neighbours, and one with none has no share. */
function shares(steps, label) {
  return steps.map((own, n) => {
    for (let reach = 0; sum(own) && reach <= WIDEST_REACH; reach++) {
      const near = steps.slice(Math.max(0, n - reach), n + reach + 1);
      if (sum(near.flat()) >= FEWEST_FOR_A_SHARE) return sum(near.map((c) => c[label])) / sum(near.flat());
    }
    return null;
  });
}

export function drawCharts(overview, brand, shifts, zoom) {
  const { start, end, step, series } = overview;
  const x = Array.from({ length: (end - start) / step }, (_, n) => local(start + (n + 0.5) * step));
  const counts = (name) => series[name] ?? x.map(() => [0, 0, 0]);
  const line = (name, label, title, style) => ({
    x,
    y: shares(counts(name), label),
    name: title,
    mode: "lines+markers",
    marker: { size: 3 },
    line: { width: 2, ...style },
  });

  const size = (name) => sum(counts(name).flat());
  const rivals = brand === "all" && overview.brands.length > 1;
  const busiest = new Set(overview.brands.toSorted((a, b) => size(b) - size(a)).slice(0, MOST_LINES));
  const mood = rivals
    ? overview.brands
        .filter((name) => busiest.has(name))
        .map((name, n) => line(name, 0, plain(name), { color: COLOURS[n], dash: DASHES[n] }))
    : [
        line(brand, 0, "▼ negative", { color: colour("negative") }),
        line(brand, 2, "▲ positive", { color: colour("positive"), dash: "dot" }),
      ];
  const volume = LABELS.map((label, n) => ({
    x,
    y: counts(brand).map((c) => c[n]),
    name: `${SHAPES[label]} ${label}`,
    type: "bar",
    marker: { color: colour(label) },
  }));
  const per = step < 3600 ? `${step / 60} min` : step < 86400 ? `${step / 3600} h` : `${step / 86400} d`;
  $("mood-title").textContent = rivals ? "Negative share, by brand" : "Negative and positive share";
  $("volume-title").textContent = `Tweets per ${per}`;

  const span = (shift) => [Math.max(start, seconds(shift.started_at)), Math.min(end, seconds(shift.ended_at) || end)];
  const shapes = shifts.map((shift) => {
    const [x0, x1] = span(shift).map(local);
    const look = { fillcolor: colour(shift.kind), opacity: 0.14, line: { width: 0 }, layer: "below" };
    return { type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, ...look };
  });
  const annotations = shifts.map((shift) => ({
    x: local(span(shift)[0]),
    y: 1,
    yref: "paper",
    yanchor: "top",
    xanchor: "right",
    showarrow: false,
    text: SHAPES[shift.kind],
    hovertext: `${plain(shift.brand)}: ${shift.kind}`,
    font: { color: colour(shift.kind) },
  }));
  const layout = (yaxis, more) => ({
    margin: { l: 44, r: 8, t: 26, b: 36 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("quiet") },
    hoverlabel: { bgcolor: colour("panel"), font: { color: colour("ink") } },
    hovermode: "x unified",
    showlegend: true,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false },
    xaxis: { type: "date", range: [local(start), local(end)], showgrid: false },
    yaxis: { rangemode: "tozero", fixedrange: true, gridcolor: colour("line"), zeroline: false, ...yaxis },
    shapes,
    ...more,
  });
  draw($("mood"), mood, layout({ tickformat: ".0%", range: [0, 1.05] }, { annotations }), zoom);
  draw($("volume"), volume, layout({}, { barmode: "stack", bargap: 0.15 }), zoom);
}

function draw(chart, traces, layout, zoom) {
  const content = JSON.stringify([traces, layout]);
  if (content === chart.shown || chart.matches(":active")) return; // not in the middle of a drag
  const first = !chart.shown;
  chart.shown = content;
  Plotly.react(chart, traces, layout, { displayModeBar: false, responsive: true, doubleClick: false });
  if (!first) return;
  chart.on("plotly_relayout", (change) => {
    const ends = [0, 1].map((n) => change[`xaxis.range[${n}]`]);
    // With a time of day, a date is read as local.
    if (ends[0]) zoom(...ends.map((time) => seconds(time.includes(" ") ? time.replace(" ", "T") : `${time}T00:00`)));
  });
}
