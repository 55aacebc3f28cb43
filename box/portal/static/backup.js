// The backup, restore and reset forms. Their results stay visible on the page.

import { submitRequest } from "./forms.js";

const PREVIEW_BYTES = 64 * 1024;
const { backup, restore, replace, reset } = document.forms;

function onSubmit(form, request) {
  form?.addEventListener("submit", (event) => {
    if (event.submitter?.formMethod === "dialog") return;
    event.preventDefault();
    submitRequest(form, request);
  });
}

// `onSuccess` receives the body of a successful response. `submitRequest` displays errors.
async function sendPost(path, body, onSuccess) {
  const response = await fetch(path, { method: "POST", body });
  if (response.ok) onSuccess(await response.clone().json());
  return response;
}

function fillTextSlots(container, texts) {
  for (const slot of container.querySelectorAll("[data-text]")) slot.textContent = texts[slot.dataset.text];
}

function showOutcome(form, texts = {}) {
  const outcome = form.querySelector("[data-outcome]");
  fillTextSlots(outcome, texts);
  outcome.hidden = false;
  form.reset();
  outcome.scrollIntoView({ block: "nearest" });
}

function buildRestoreBody(end) {
  const body = new FormData();
  body.append("passphrase", restore.elements.passphrase.value);
  body.append("file", restore.elements.file.files[0].slice(0, end), "backup");
  return body;
}

function formatBackupLabel({ name, box, madeAt }) {
  const date = new Date(madeAt).toLocaleString("en", { dateStyle: "long", timeStyle: "short" });
  return `${name ?? box}, from ${date}`;
}

onSubmit(backup, () => {
  const { passphrase, again } = backup.elements;
  if (passphrase.value !== again.value) throw new Error("The two passphrases differ.");
  return sendPost("/api/backup/tickets", JSON.stringify({ passphrase: passphrase.value }), ({ id }) => {
    Object.assign(document.createElement("a"), { href: `/api/backup/tickets/${id}`, download: "" }).click();
    showOutcome(backup);
  });
});

// A browser reads no response until its upload ends, so a prefix of the file checks the passphrase.
let erases = [];
onSubmit(restore, () => {
  const { size } = restore.elements.file.files[0];
  return sendPost(`/api/restore/preview?size=${size}`, buildRestoreBody(PREVIEW_BYTES), (preview) => {
    erases = preview.erases;
    fillTextSlots(replace, { backup: formatBackupLabel(preview.backup), loss: preview.warning });
    replace.querySelector(".problem").textContent = "";
    replace.closest("dialog").showModal();
  });
});

onSubmit(replace, () =>
  sendPost(`/api/restore?replace=${erases.length > 0}`, buildRestoreBody(), ({ backup, fingerprint }) =>
    showOutcome(restore, { backup: formatBackupLabel(backup), fingerprint }),
  ),
);

onSubmit(reset, () =>
  sendPost("/api/reset", JSON.stringify({ confirm: reset.elements.confirm.value }), () => showOutcome(reset)),
);

// Any other file field uploads as soon as it changes.
restore?.addEventListener("change", (event) => event.stopPropagation());
