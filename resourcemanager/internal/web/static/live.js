// Fetches the page and keeps it fresh. If that fails it says so, and moves to a
// ResourceManager that is ready.
"use strict";

const root = document.documentElement;
const troubles = {
  silent: "does not answer",
  leaderless: "finds no leader: a majority of the ResourceManagers is down or out of reach",
  unready: "finds no leader, or has a fault of its own",
  failing: "cannot make it afresh",
};
// When the page was last known to be right. It is null until one has been fetched.
let freshAt = null;

function showStale(trouble) {
  const since = freshAt ? ` It dates from ${freshAt.toLocaleTimeString()}.` : "";
  const why = `${document.getElementById("stale").dataset.self} ${troubles[trouble]}.${since} Still trying.`;
  if (document.getElementById("why").textContent !== why) document.getElementById("why").textContent = why;
  for (const member of members()) member.href = member.origin + location.pathname + location.search;
  root.classList.add("stale");
}

// Resolves to null if the ResourceManager is ready.
async function troubleOf(origin) {
  try {
    const { status } = await fetch(origin + "/readyz", { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(3000) });
    return status === 200 ? null : status === 503 ? "unready" : "silent";
  } catch {
    return "silent";
  }
}

async function moveOn() {
  const since = freshAt;
  const others = members().map((member) => member.origin);
  const found = await Promise.all(others.map(troubleOf));
  const ready = others[found.indexOf(null)];
  // After an election this one is soon as good as any.
  if (ready && (await troubleOf(location.origin)) && freshAt === since && localStorage.getItem(tokenKey)) {
    location.replace(viewOn(ready));
  }
}

// Tells a page that is slow to make from one that will not come.
async function checkLate() {
  const since = freshAt;
  const trouble = await troubleOf(location.origin);
  if (trouble && freshAt === since) {
    // An answer to the page itself says more.
    if (trouble !== "unready" || !root.matches(".stale")) showStale(trouble);
    await moveOn();
  }
}

async function refresh() {
  const late = setTimeout(checkLate, 2000);
  let trouble = null;
  try {
    const response = await send(location.href);
    if (response.status >= 500) trouble = response.status === 503 ? "leaderless" : "failing";
    // Old figures say more than an error does.
    if (!trouble || !freshAt) {
      patchPage(await parse(response));
      if (response.redirected) history.replaceState(history.state, "", response.url);
    }
  } catch {
    trouble = "silent";
  }
  clearTimeout(late);
  if (trouble) {
    if (freshAt || trouble === "silent") showStale(trouble);
    else root.classList.remove("stale"); // The page itself is the error.
    await moveOn();
  } else {
    freshAt = new Date();
    root.classList.remove("stale");
  }
}

async function keepFresh() {
  // A page that is slow to make is asked for less often.
  for (let pause = 1500; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const began = performance.now();
    if (document.hidden) continue;
    if (root.matches(".stale") || document.querySelector("[data-live], .paused")) await refresh();
    else if (members().length > 0 && (await troubleOf(location.origin)) === "silent") await refresh();
    pause = root.matches(".stale") ? 1500 : Math.min(Math.max(1500, 5 * (performance.now() - began)), 10000);
  }
}

async function enter() {
  const session = document.getElementById("session");
  if (session) {
    localStorage.setItem(tokenKey, session.dataset.token);
    location.replace(session.dataset.next);
    return;
  }
  if (localStorage.getItem(tokenKey)) {
    if (location.pathname === "/signin") {
      // The link has expired, but the session that this browser has may not have.
      const app = new URLSearchParams(location.search).get("app");
      history.replaceState(null, "", app ? "/apps/" + encodeURIComponent(app) : "/");
    }
    await refresh();
    if (history.state?.scroll) scrollTo(0, history.state.scroll);
    else document.getElementById(location.hash.slice(1))?.scrollIntoView();
  }
  root.classList.remove("fetching");
  // The browser cannot restore the place in a page that comes after its document.
  addEventListener("scrollend", () => history.replaceState({ scroll: scrollY }, ""));
  keepFresh();
}

// A button leaves the user in the same view, unless it has removed what that shows.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const sent = send(form.action, { method: "POST", redirect: "manual" });
  if (form.id === "signout") localStorage.removeItem(tokenKey);
  let problem;
  try {
    const response = await sent;
    if (response.type !== "opaqueredirect") problem = (await parse(response)).getElementById("problem")?.textContent;
  } catch {
    problem = "The ResourceManager did not answer, so this may not have been done.";
  }
  if (problem) alert(problem);
  if (form.id === "signout") location.assign("/");
  else if (!problem && form.dataset.removes === location.pathname) location.replace("/nodes");
  else await refresh();
});

// The browser may bring a page back as it was left: signed in, and with the next page's filter typed in.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  for (const form of document.forms) form.reset();
  if (localStorage.getItem(tokenKey)) refresh();
  else location.reload();
});

enter();
