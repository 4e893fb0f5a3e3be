// Keeps a page fresh by fetching it again and changing only what differs, so
// that focus, selection and scrolling stay as they are.
"use strict";

// These are looked up each time, since session.js replaces the body.
const main = () => document.getElementById("main");
const stale = () => document.getElementById("stale");

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
  } else {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const before = [...old.childNodes];
    const after = [...fresh.childNodes];
    after.forEach((child, i) => (i < before.length ? patch(before[i], child) : old.append(child)));
    before.slice(after.length).forEach((child) => child.remove());
  }
}

// A log follows its end unless the reader has scrolled up.
function followLogs(change) {
  const held = [...main().querySelectorAll(".log")].filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 8);
  change();
  for (const log of main().querySelectorAll(".log")) {
    if (!held.includes(log)) log.scrollTop = log.scrollHeight;
  }
}

async function refresh() {
  try {
    const response = await send(location.href);
    stale().hidden = response.status < 500;
    if (stale().hidden) {
      const fresh = await parse(response);
      followLogs(() => patch(main(), fresh.getElementById("main")));
    }
  } catch {
    stale().hidden = false;
  }
}

async function keepFresh() {
  // A page that is slow to make is asked for less often.
  for (let pause = 1500; main().hasAttribute("data-live"); ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const began = performance.now();
    if (!document.hidden) await refresh();
    pause = Math.min(Math.max(1500, 5 * (performance.now() - began)), 10000);
  }
}

enter().then(() => {
  for (const log of main().querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
  keepFresh();
});
