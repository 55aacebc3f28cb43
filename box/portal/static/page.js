// Refreshing the current page, and loading a part of another.

import { morphNode } from "./morph.js";
import { formatTimes } from "./times.js";

const MIN_REFRESH_INTERVAL_MS = 250;
let running = Promise.resolve();
let queued = null;
let toastTimer;

export async function parseHtml(response) {
  const updated = new DOMParser().parseFromString(await response.text(), "text/html");
  formatTimes(updated);
  return updated;
}

export async function fillPart(container, response) {
  const part = (await parseHtml(response)).querySelector("[data-part]");
  if (!part) throw new Error(`The box answered ${response.status}.`);
  container.querySelector("[data-part]").replaceChildren(...part.childNodes);
}

// Calls are coalesced: one fetch runs, and at most one is queued.
export function refreshPage() {
  queued ??= running.then(() => {
    queued = null;
    const loading = loadPage().catch(() => {}); // live.js detects an outage and refreshes after it.
    running = loading.then(() => new Promise((resolve) => setTimeout(resolve, MIN_REFRESH_INTERVAL_MS)));
    return loading;
  });
  return queued;
}

async function loadPage() {
  const response = await fetch(location.href);
  const updated = await parseHtml(response);
  const getScriptUrl = (page) => page.querySelector("script")?.getAttribute("src");
  if (!getScriptUrl(updated)) return;
  const isAnotherPage = !updated.body.dataset.seq || getScriptUrl(updated) !== getScriptUrl(document);
  if (isAnotherPage) return location.reload(); // signed out, or the box was updated
  const focused = document.activeElement;
  morphNode(document.body, updated.body);
  document.title = updated.title;
  if (!focused.isConnected) document.getElementById("main").focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

export function showToast(text) {
  const toast = document.getElementById("said");
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 4000);
}
