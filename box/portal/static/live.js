// Follows the log. A browser allows six connections per host, so one tab streams for all tabs.

import { refreshPage } from "./page.js";

const RETRY_MS = 1000;
const FREQUENT_EVENT_TYPES = /^(task\.step|cost|net\.|tool\.)/;
const channel = new BroadcastChannel("log");
// The `seq` of the last event that this tab received, or null after an outage.
let lastSeq = null;
let releaseLeadership = () => {};

export function followLog() {
  lastSeq = Number(document.body.dataset.seq);
  channel.onmessage = ({ data }) => handleMessage(data);
  acquireLeadership();
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    acquireLeadership();
    refreshPage();
  });
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

// The visible tab takes the lock, because a phone may suspend background tabs.
function acquireLeadership(steal = !document.hidden) {
  releaseLeadership();
  const controller = new AbortController();
  releaseLeadership = () => controller.abort();
  const options = steal ? { steal } : { signal: controller.signal };
  const startStream = () => readStream(controller.signal);
  // Browsers have no locks for plain HTTP under a name other than localhost.
  if (!navigator.locks) return startStream();
  navigator.locks.request("log", options, startStream).catch(() => controller.signal.aborted || acquireLeadership(false));
}

async function readStream(signal) {
  while (!signal.aborted) {
    const stream = new EventSource(`/api/log/stream${lastSeq === null ? "" : `?after=${lastSeq}`}`);
    stream.onopen = () => broadcast({ type: "online" });
    stream.onmessage = ({ data }) => {
      const { type, task, seq } = JSON.parse(data);
      broadcast({ type, task, seq });
    };
    await new Promise((resolve) => (stream.onerror = signal.onabort = resolve));
    stream.close();
    if (signal.aborted) return;
    // Navigation also closes the stream, so report an outage only if the page still exists.
    await new Promise((resolve) => setTimeout((signal.onabort = resolve), RETRY_MS));
    if (!signal.aborted) broadcast({ type: "offline" });
  }
}

function broadcast(message) {
  channel.postMessage(message);
  handleMessage(message);
}

function handleMessage({ type, task, seq }) {
  if (type === "online" && lastSeq !== null) return;
  const notice = type === "offline" ? "The box is not answering. Reconnecting…" : "";
  const offline = document.getElementById("offline");
  if (offline.textContent !== notice) offline.textContent = notice;
  lastSeq = seq ?? null;
  if (shouldRefresh(type, task)) refreshPage();
}

function shouldRefresh(type, task) {
  if (document.hidden) return type.startsWith("approval.") || type === "online";
  return !FREQUENT_EVENT_TYPES.test(type) || ["everything", type, task].includes(document.body.dataset.follows);
}
