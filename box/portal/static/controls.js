// Dialogs, panels, checkboxes, lazily loaded parts, and dropped files.

import { fillPart } from "./page.js";
import { uploadFiles } from "./uploads.js";

const queryAll = (selector) => [...document.querySelectorAll(selector)];

export function watchControls() {
  document.addEventListener("click", handleClick);
  document.addEventListener("change", handleChange);
  document.addEventListener("keydown", toggleOnEnter);
  document.addEventListener("refreshed", applyLocalState);
  document.addEventListener("toggle", loadPart, true);
  addEventListener("pageshow", applyLocalState);
  const uploader = document.querySelector("[data-upload]");
  if (uploader) acceptDrops(uploader);
  document.querySelector(".sidebar [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  applyLocalState();
}

function handleClick({ target }) {
  const { open, dismiss } = target.closest("button")?.dataset ?? {};
  if (open) document.getElementById(open).showModal();
  if (dismiss) {
    sessionStorage.setItem(dismiss, "dismissed");
    applyLocalState();
  }
}

function handleChange({ target }) {
  if (target.type === "file") {
    uploadFiles(target.form, [...target.files]);
    target.value = "";
  }
  applyLocalState();
}

// Enter toggles a checkbox, where the browser would submit its form.
function toggleOnEnter(event) {
  if (event.key !== "Enter" || event.target.type !== "checkbox") return;
  event.preventDefault();
  event.target.click();
}

// Applies the state that only the browser has: the selected panel and dismissed notifications.
function applyLocalState() {
  for (const choice of queryAll("[data-as=panel]")) {
    const panel = document.getElementById(choice.value);
    panel.hidden = panel.disabled = !choice.checked;
  }
  for (const notification of queryAll("#notifications > *")) {
    notification.hidden = sessionStorage.getItem(notification.id) !== null;
  }
}

async function loadPart({ target: details }) {
  const part = details.querySelector("[data-part]");
  if (!details.open || !details.dataset.load || part.childElementCount) return;
  try {
    await fillPart(details, await fetch(details.dataset.load));
  } catch {
    part.textContent = "This could not be loaded. Close it and open it again.";
  }
}

function acceptDrops(form) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      form.querySelector(".problem").textContent = "A folder cannot be dropped. Drop the files in it.";
    } else {
      uploadFiles(form, [...event.dataTransfer.files]);
    }
  });
}
