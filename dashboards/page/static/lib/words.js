// Numbers and times, as they are shown. Times are Unix seconds, or ISO text.

export const LABELS = ["negative", "neutral", "positive"];

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const number = (value) => value.toLocaleString();
export const short = (value) => value.toLocaleString("en", { notation: "compact" });
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const about = (isEstimate) => (isEstimate ? "about " : "");
export const joined = (parts) => parts.filter(Boolean).join(" · ");
export const brandName = (brand) => (brand === "all" ? "All tweets" : brand);
export const sentence = (text) =>
  text.replace(/^(?!moodwire)[a-z]/, (first) => first.toUpperCase()).replace(/([^.?^\n])$/, "$1.");
export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);

const languages = new Intl.DisplayNames(["en"], { type: "language" });
export const languageName = (code) => (/^(?!und)[a-z]{2,3}$/.test(code) ? languages.of(code) : "an unknown language");

export function duration(length) {
  const [size, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([size]) => length % size === 0) ?? [1, "second"];
  return length === size ? unit : counted(length / size, unit);
}

const STYLES = {
  moment: { day: "numeric", month: "short", year: "numeric", hour: "numeric", minute: "2-digit" },
  // With the zone's name, as the clocks may show one hour twice.
  step: {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
  },
  second: { day: "numeric", month: "short", hour: "numeric", minute: "2-digit", second: "2-digit" },
  time: { hour: "numeric", minute: "2-digit" },
  day: { day: "numeric", month: "short" },
  month: { month: "short", year: "numeric" },
};
const formats = new Map();

function formatOf(style, zone) {
  const key = `${style} ${zone}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, { ...STYLES[style], timeZone: zone }));
  return formats.get(key);
}

export const when = (time, zone, style = "moment") => formatOf(style, zone).format(1000 * seconds(time));

export function isZone(zone) {
  try {
    return Boolean(formatOf("time", zone));
  } catch {
    return false;
  }
}
