// Updates the DOM in place, which preserves focus, checkboxes, typed text and open dialogs.

import { followDefaultValue } from "./fields.js";

const CLIENT_ATTRIBUTES = new Set(["open", "aria-busy"]);

const getKey = (node) => node?.getAttribute?.("id");

export function morphNode(current, updated) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.data !== updated.data) current.data = updated.data;
  } else if (!(current.hasAttribute("data-keep") && updated.hasAttribute("data-keep"))) {
    followDefaultValue(current, () => {
      copyAttributes(current, updated);
      morphChildren(current, updated);
    });
  }
}

function copyAttributes(current, updated) {
  for (const name of new Set([...current.getAttributeNames(), ...updated.getAttributeNames()])) {
    const value = updated.getAttribute(name);
    if (CLIENT_ATTRIBUTES.has(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

function morphChildren(current, updated) {
  const updatedKeys = new Set([...updated.children].map(getKey));
  const keyed = new Map();
  for (const child of [...current.children].filter(getKey)) {
    if (updatedKeys.has(getKey(child))) keyed.set(getKey(child), child);
    else child.remove();
  }
  let next = current.firstChild;
  const removeNext = () => {
    const removed = next;
    next = next.nextSibling;
    removed.remove();
  };
  for (const child of [...updated.childNodes]) {
    let match = keyed.get(getKey(child));
    // Moving an element would blur it, so remove the nodes before it instead.
    if (match) while (!getKey(next)) removeNext();
    else if (!getKey(child) && !getKey(next) && next?.nodeName === child.nodeName) match = next;
    if (match && match === next) next = next.nextSibling;
    else current.insertBefore(match ?? child, next);
    if (match) morphNode(match, child);
  }
  while (next) removeNext();
}
