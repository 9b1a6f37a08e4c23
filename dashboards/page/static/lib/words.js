// Numbers and times, as they are shown. Times are Unix seconds, or ISO text.
// They are written as the server's sentences write them, whatever the browser's language.

export const LABELS = ["negative", "neutral", "positive"];

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const number = (value) => value.toLocaleString("en");
export const short = (value) => value.toLocaleString("en", { notation: "compact" });
export const percent = (share) =>
  share > 0 && share < 0.005 ? "<1%" : share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const about = (isEstimate) => (isEstimate ? "about " : "");
export const joined = (parts) => parts.filter(Boolean).join(" · ");
export const brandName = (brand) => (brand === "all" ? "All tweets" : brand);
export const sentence = (text) =>
  text.replace(/^(?!moodwire)[a-z]/, (first) => first.toUpperCase()).replace(/([^.?^\n])$/, "$1.");
export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);

const languages = new Intl.DisplayNames(["en"], { type: "language" });
export const languageName = (code) => (/^(?!und)[a-z]{2,3}$/.test(code) ? languages.of(code) : "an unknown language");

const UNITS = { day: 86400, hour: 3600, minute: 60 };

export function duration(length) {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => length % size === 0) ?? ["second", 1];
  return length === size ? unit : counted(length / size, unit);
}

// Each style is a pattern of the parts that the browser names.
const STYLES = {
  moment: "day month year, hour:minute",
  // With the zone's name, as the clocks may show one hour twice.
  step: "weekday day month year, hour:minute timeZoneName",
  second: "day month, hour:minute:second",
  date: "day month year",
  time: "hour:minute",
  day: "day month",
  month: "month year",
};
const PARTS = { weekday: "short", day: "numeric", month: "short", year: "numeric", timeZoneName: "shortOffset" };
const CLOCK = { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: "2-digit" };
const formats = new Map();

function formatOf(zone) {
  if (!formats.has(zone)) formats.set(zone, new Intl.DateTimeFormat("en-US", { ...PARTS, ...CLOCK, timeZone: zone }));
  return formats.get(zone);
}

export function when(time, zone, style = "moment") {
  const parts = formatOf(zone).formatToParts(1000 * seconds(time));
  return STYLES[style].replace(/\w+/g, (name) => parts.find((part) => part.type === name).value);
}

export function isZone(zone) {
  try {
    return Boolean(formatOf(zone));
  } catch {
    return false;
  }
}
