// A form's `data-call` names its route, and each field's `data-as` selects its JSON type.

import { isEdited } from "./fields.js";
import { requestConfirmation } from "./keep.js";
import { fillPart, refreshPage, showToast } from "./page.js";

const makeListParser = (separator) => (text) => text.split(separator).map((item) => item.trim()).filter(Boolean);
const PARSERS = {
  text: String,
  json: JSON.parse,
  number: Number,
  cents: (text) => Math.round(text * 100),
  lines: makeListParser("\n"),
  words: makeListParser(/[\s,;]+/),
};
// The request body of each response. The form may have changed since it was sent.
const requestBodies = new WeakMap();

export function watchForms() {
  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (!form.dataset.call || submitter?.formMethod === "dialog") return;
    event.preventDefault();
    submitRequest(form, () => callRoute(form, submitter), submitter?.dataset.done);
  });
}

export async function submitRequest(form, request, successMessage = form.dataset.done) {
  if (form.hasAttribute("aria-busy")) return;
  const errorElement = form.querySelector(".problem");
  form.setAttribute("aria-busy", "true");
  errorElement.textContent = "";
  try {
    // The form stays busy during navigation, so that it cannot be submitted twice.
    if (await handleResponse(form, await request(), successMessage)) return;
  } catch (error) {
    const isOffline = error instanceof TypeError;
    errorElement.textContent = isOffline ? "The box did not answer. Try again in a moment." : error.message;
    errorElement.scrollIntoView({ block: "nearest" });
  }
  form.removeAttribute("aria-busy");
}

// Returns true if it started a navigation.
async function handleResponse(form, response, successMessage) {
  const { then, conflict } = form.dataset;
  if (response.headers.get("Content-Type").startsWith("text/html")) return fillPart(form, response);
  const result = await response.json();
  if (result.code === "confirmation_required") return requestConfirmation(requestBodies.get(response), result.warnings);
  const isConflict = !response.ok && result.conflicts && conflict;
  if (!response.ok && !isConflict) throw new Error(result.error);
  const next = isConflict ? conflict : then?.replace("{id}", result.id);
  if (next) {
    location.assign(next);
    return true;
  }
  form.closest("dialog")?.close();
  await refreshPage();
  if ("clears" in form.dataset) form.reset();
  if (successMessage) showToast(successMessage);
}

async function callRoute(form, submitter) {
  const body = buildBody(form, submitter);
  const [method, pattern] = form.dataset.call.split(" ");
  if (method === "PATCH") removeUneditedKeys(body, form);
  const path = pattern.replace(/\{(\w+)\}/, (_, name) => {
    const value = body[name];
    delete body[name];
    return encodeURIComponent(value);
  });
  const response = await sendJson(method, path, body);
  requestBodies.set(response, body);
  for (const extraRequest of response.ok ? JSON.parse(form.dataset.also ?? "[]") : []) {
    await sendJson("POST", ...extraRequest);
  }
  return response;
}

function sendJson(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return fetch(path, { method, headers, body: JSON.stringify(body) });
}

// An empty field is omitted unless it has `data-empty`. Lists with the same name are concatenated.
function buildBody(form, submitter) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.elements) {
    const parse = PARSERS[field.dataset.as ?? "text"];
    if (!parse || !field.name || !isSubmitted(field, submitter)) continue;
    const isEmpty = !field.value.trim();
    if (isEmpty && !field.dataset.empty) continue;
    const value = isEmpty ? JSON.parse(field.dataset.empty) : parse(field.value);
    body[field.name] = Array.isArray(value) ? [...(body[field.name] ?? []), ...value] : value;
  }
  return body;
}

function isSubmitted(field, submitter) {
  if (field.type === "submit") return field === submitter;
  if (field.matches(":disabled")) return false;
  return field.type !== "checkbox" || field.checked;
}

// Sending an unedited key would revert what another device has changed since the page loaded.
function removeUneditedKeys(body, form) {
  const fields = [...form.elements];
  const editedNames = new Set(fields.filter(isEdited).map((field) => field.name));
  for (const { name } of fields) if (!editedNames.has(name)) delete body[name];
}
