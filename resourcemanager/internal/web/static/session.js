// Holds the session's token, and sends it with each request. A cookie would go
// to every port of the host, and so to any container's server; localStorage
// belongs to this port alone.
//
// A browser's own request for a page therefore gets the sign-in page, which
// live.js replaces with the page that it fetches.
"use strict";

const tokenKey = "heddle-session";

const handedOver = new URLSearchParams(location.hash.slice(1));
if (handedOver.has(tokenKey)) {
  localStorage.setItem(tokenKey, handedOver.get(tokenKey));
  history.replaceState({ scroll: Number(handedOver.get("scroll")) }, "", location.pathname + location.search);
}
document.documentElement.classList.toggle("fetching", localStorage.getItem(tokenKey) !== null);

async function send(url, options = {}) {
  const token = localStorage.getItem(tokenKey);
  const headers = token ? { Authorization: "Bearer " + token } : {};
  const response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(20000) });
  // Another tab may have signed in meanwhile.
  if (response.status === 401 && localStorage.getItem(tokenKey) === token) localStorage.removeItem(tokenKey);
  return response;
}

async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// The links to the other ResourceManagers.
const members = () => [...document.querySelectorAll("#stale a")];

// The address of this view on another ResourceManager. It takes the session along
// in the part that is not sent.
function viewOn(origin) {
  const scroll = Math.max(0, scrollY - document.getElementById("stale").offsetHeight);
  const handed = new URLSearchParams({ [tokenKey]: localStorage.getItem(tokenKey), scroll });
  return origin + location.pathname + location.search + "#" + handed;
}

// The session is added at the click, so a copied link has none.
for (const kind of ["click", "auxclick"]) {
  document.addEventListener(kind, (event) => {
    const origin = event.target.closest("a")?.origin;
    const leadsToMember = origin !== location.origin && members().some((member) => member.origin === origin);
    if (!leadsToMember || !localStorage.getItem(tokenKey) || event.button > 1) return;
    event.preventDefault();
    if (event.button === 1 || event.ctrlKey || event.metaKey) open(viewOn(origin), "_blank", "noopener");
    else location.assign(viewOn(origin));
  });
}
