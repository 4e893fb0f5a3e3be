// Changes a document to match a fresh one, so that focus, selection and scrolling stay as they are.
"use strict";

// Only nodes with equal keys stand for one another. So a row stays with its
// application, and no link or button is turned into another under the user's hand.
function keyOf(node) {
  const names = node.nodeType === Node.ELEMENT_NODE ? ["id", "data-key", "href", "action"] : [];
  return [node.nodeName, ...names.map((name) => node.getAttribute(name))].join(" ");
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  // A long log loses its start as it grows, which would move the text that is being read.
  if (old.matches(".log") && isBeingRead(old) && !fresh.textContent.startsWith(old.textContent)) {
    old.classList.add("paused");
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const unused = Map.groupBy([...old.childNodes].reverse(), keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.pop();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  // Moving a node takes its focus and selection away, so the others move around it.
  let next = old.firstChild;
  for (const child of wanted) {
    const isHeld = () => child.parentNode === old && (child.contains(document.activeElement) || isSelected(child));
    if (child === next || (isHeld() && next && next.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING)) {
      next = child.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function isBeingRead(log) {
  return isSelected(log) || log.scrollHeight - log.scrollTop - log.clientHeight > 8;
}

// A log follows its end unless it is being read.
function patchPage(fresh) {
  const held = [...document.querySelectorAll(".log")].filter(isBeingRead);
  document.title = fresh.title;
  patch(document.body, fresh.body);
  for (const log of document.querySelectorAll(".log")) {
    if (!held.includes(log)) log.scrollTop = log.scrollHeight;
  }
}
