// Formats times in the browser's time zone.

const relativeFormat = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];

function formatRelative(date) {
  const seconds = (Date.now() - date) / 1000;
  if (seconds > 7 * 86_400 || seconds < -3600) return dateFormat.format(date);
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? [];
  return unit ? relativeFormat.format(-Math.floor(seconds / length), unit) : "just now";
}

export function formatTimes(root) {
  const today = new Date().toDateString();
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const absoluteFormat = date.toDateString() === today ? timeFormat : dateTimeFormat;
    const text = time.dataset.style === "ago" ? formatRelative(date) : absoluteFormat.format(date);
    time.title = dateTimeFormat.format(date);
    if (time.textContent !== text) time.textContent = text;
  }
}
