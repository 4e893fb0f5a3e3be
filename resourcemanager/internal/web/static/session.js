// Holds the session's token, and sends it with each request. A cookie would go
// to every port of the host, and so to any container's server; localStorage
// belongs to this port alone.
//
// A browser's own request for a page therefore gets the sign-in page, which this
// script replaces with the page that it fetches.
"use strict";

const tokenKey = "heddle-session";
const handOver = "#heddle-session=";

if (location.hash.startsWith(handOver)) {
  localStorage.setItem(tokenKey, location.hash.slice(handOver.length));
  history.replaceState(null, "", location.pathname + location.search);
}
document.documentElement.classList.toggle("fetching", localStorage.getItem(tokenKey) !== null);

async function send(url, method = "GET") {
  const token = localStorage.getItem(tokenKey);
  const headers = token ? { Authorization: "Bearer " + token } : {};
  const response = await fetch(url, { method, headers, signal: AbortSignal.timeout(20000) });
  // Another tab may have signed in meanwhile.
  if (response.status === 401 && localStorage.getItem(tokenKey) === token) localStorage.removeItem(tokenKey);
  return response;
}

async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function show(response) {
  const page = await parse(response);
  document.title = page.title;
  document.body.replaceWith(page.body);
}

function showStale() {
  document.getElementById("stale").hidden = false;
}

// Resolves once the document holds the page that its address names.
async function enter() {
  const session = document.getElementById("session");
  try {
    if (session) {
      localStorage.setItem(tokenKey, session.dataset.token);
      location.replace(session.dataset.next);
    } else if (document.getElementById("signin") && localStorage.getItem(tokenKey)) {
      // A link that has expired needs no second try.
      await show(await send(location.pathname === "/signin" ? "/" : location.href));
      if (location.pathname === "/signin") history.replaceState(null, "", "/");
      document.getElementById(location.hash.slice(1))?.scrollIntoView();
    }
  } catch {
    showStale();
  }
  document.documentElement.classList.remove("fetching");
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const sent = send(form.action, "POST");
  if (form.id === "signout") localStorage.removeItem(tokenKey);
  try {
    const response = await sent;
    if (response.redirected) location.assign(response.url);
    else await show(response);
  } catch {
    showStale();
  }
});

// A link to another ResourceManager takes the session along, in the part of the
// address that is not sent. It is added at the click, so a copied link has none.
for (const kind of ["click", "auxclick"]) {
  document.addEventListener(kind, (event) => {
    const link = event.target.closest("a");
    const token = localStorage.getItem(tokenKey);
    const members = [...document.querySelectorAll("#stale a")].map((member) => member.origin);
    if (!token || event.button > 1 || !members.includes(link?.origin) || link.origin === location.origin) return;
    event.preventDefault();
    const url = link.origin + link.pathname + link.search + handOver + token;
    if (event.button === 1 || event.ctrlKey || event.metaKey) open(url, "_blank", "noopener");
    else location.assign(url);
  });
}

// The browser may bring back a page from before a sign-out.
addEventListener("pageshow", (event) => {
  if (event.persisted && !localStorage.getItem(tokenKey)) location.reload();
});
