// The scripts of a page are joined into one module. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const percent = (share) => `${100 * share}%`;
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function setFlag(target, name, holds) {
  if (holds) target.setAttribute(name, "true");
  else target.removeAttribute(name);
}

/** The place of the last item whose key is at most the value, or 0. */
function lastUpTo(items, value, key = (item) => item) {
  let [low, high] = [0, items.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) <= value) low = middle;
    else high = middle;
  }
  return low;
}

const fromAddress = () => new URLSearchParams(location.hash.slice(1));

function toAddress(parameters) {
  try {
    history.replaceState(null, "", `#${parameters}`);
  } catch {
    // Browsers refuse in a sandbox, or when asked too often. Only the address bar is then behind.
  }
}

const isTyping = (event) => event.target.matches("input, select");
