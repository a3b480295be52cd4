// Signs in from a link and keeps the page up to date. Everything else works without a script.

const REFRESH_MS = 3000;
const LONGEST_PAUSE_MS = 30000;
// A slow store is asked less often.
const PAUSE_PER_MS_OF_ANSWER = 10;

const main = document.querySelector("main");
const toggle = document.querySelector("#live");
const stale = document.querySelector("#stale");
let wanted = true;
let timer;
let busy = false;
let updatedAt = new Date();

function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return;
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.querySelector("#sign-in");
  if (form) {
    form.elements.token.value = decodeURIComponent(token);
    form.submit();
  }
}

const keyOf = (node) => node.dataset?.key ?? node.nodeName;
const hasFocus = (node) => node.contains(document.activeElement);

// Changes only what differs, so that focus, scroll positions and open sections stay as they are.
function morph(node, fresh) {
  if (node.isEqualNode(fresh) || node.hasAttribute?.("data-keep")) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}

function morphChildren(parent, fresh) {
  const spare = new Map();
  const identity = (node) => `${node.nodeName} ${keyOf(node)}`;
  for (const child of parent.childNodes) {
    if (!spare.has(identity(child))) spare.set(identity(child), []);
    spare.get(identity(child)).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(identity(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  // A row must not slide under a pointer that is about to click another row's button.
  if (parent.nodeName === "TBODY" && matchMedia("(hover)").matches && parent.querySelector(".button:hover")) return;
  for (const child of [...spare.values()].flat()) {
    if (!hasFocus(child)) child.remove();
  }
  let cursor = parent.firstChild;
  for (const child of children) {
    if (cursor && hasFocus(cursor) && !children.includes(cursor)) cursor = cursor.nextSibling;
    // Moving a node would drop its focus, so the others move around it.
    if (child === cursor || hasFocus(child)) cursor = child.nextSibling;
    else parent.insertBefore(child, cursor);
  }
}

function isSelecting() {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(main, true);
}

function showState(problem = "") {
  const state = !wanted || isSelecting() ? "Paused" : problem ? "Offline" : "Live";
  toggle.textContent = toggle.dataset.state = state;
  const text = problem && `${problem}. This is the page as of ${updatedAt.toLocaleTimeString()}.`;
  if (stale.textContent !== text) stale.textContent = text;
  stale.hidden = !problem;
}

// Returns what went wrong, if anything did.
async function update() {
  const response = await fetch(location.href, {
    headers: { "X-Taskmill-Refresh": "1" },
    signal: AbortSignal.timeout(LONGEST_PAUSE_MS),
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("main[data-refresh]");
  if (response.status === 401 || response.status === 403) return "You are signed out; reload to sign in";
  if (!response.ok || !fresh) {
    return main.querySelector("#problem") ? "" : (fresh?.querySelector("h1").textContent ?? "The dashboard failed");
  }
  if (wanted && !isSelecting()) {
    morph(main, fresh);
    document.title = page.title;
    updatedAt = new Date();
  }
  return "";
}

async function refresh() {
  clearTimeout(timer);
  if (busy || document.hidden || !wanted) return;
  busy = true;
  const start = performance.now();
  showState(isSelecting() ? "" : await update().catch(() => "The dashboard does not answer"));
  busy = false;
  const pause = Math.max(REFRESH_MS, (performance.now() - start) * PAUSE_PER_MS_OF_ANSWER);
  timer = setTimeout(refresh, Math.min(pause, LONGEST_PAUSE_MS));
}

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);

// On a phone the list of pages scrolls sideways.
const current = document.querySelector(".top [aria-current]");
if (current) current.parentNode.scrollLeft = current.offsetLeft - innerWidth / 2;

addEventListener("keydown", (event) => {
  const search = document.querySelector(".find input");
  if (event.key === "/" && search && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

if (toggle && main.dataset.refresh === "on") {
  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    wanted = !wanted;
    showState();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  showState();
  timer = setTimeout(refresh, REFRESH_MS);
}
