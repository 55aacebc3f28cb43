// The files that are ticked for Keep, and the confirmation that warnings require.

const HIDDEN_CHARACTERS = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const storageKey = `selection:${location.pathname}`;

export function watchSelection() {
  // A page only has some of the checkboxes, so the selection is stored for the tab.
  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.group) return;
    const selection = loadSelection();
    selection[target.checked ? "add" : "delete"](JSON.parse(target.dataset.group));
    renderSelection(selection);
  });
  const restoreSelection = () => renderSelection(loadSelection());
  document.addEventListener("refreshed", restoreSelection);
  addEventListener("pageshow", restoreSelection);
  restoreSelection();
}

function loadSelection() {
  return new Set(JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"));
}

// `selection` holds the first path of each ticked group. Groups that were kept drop out of it.
function renderSelection(selection) {
  const section = document.getElementById("changes");
  if (!section) return;
  const groups = JSON.parse(section.dataset.groups ?? "[]").filter(([key]) => selection.has(key));
  const keys = new Set(groups.map(([key]) => key));
  sessionStorage.setItem(storageKey, JSON.stringify([...keys]));
  for (const checkbox of section.querySelectorAll("[data-group]")) {
    checkbox.checked = keys.has(JSON.parse(checkbox.dataset.group));
  }
  const form = document.getElementById("keep-ticked");
  if (!form) return;
  const paths = groups.flat();
  const button = form.querySelector("button");
  form.dataset.body = JSON.stringify({ paths });
  button.hidden = !paths.length;
  button.textContent = `Keep ${paths.length.toLocaleString("en")} ticked file${paths.length === 1 ? "" : "s"}`;
}

// `body` is that of the refused request, so the confirmation keeps exactly the same files.
export function requestConfirmation(body, warnings) {
  const dialog = document.getElementById("confirm-keep");
  const form = dialog.querySelector("form");
  form.reset();
  form.dataset.body = JSON.stringify({ ...body, confirm: true });
  form.querySelector(".problem").textContent = "";
  form.querySelector(".warnings").replaceChildren(...warnings.map(createWarningItem));
  dialog.showModal();
  dialog.scrollTop = 0;
}

function createWarningItem({ path, reason }) {
  const item = document.createElement("li");
  item.append(createSpan(path, "path"), createSpan(reason, ""));
  return item;
}

function createSpan(text, className) {
  const textContent = text.replace(HIDDEN_CHARACTERS, (character) => {
    return `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`;
  });
  return Object.assign(document.createElement("span"), { textContent, className });
}
