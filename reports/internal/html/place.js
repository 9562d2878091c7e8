/* global el */
/* exported disclosure, openNow, linkTo, currentPlace, changePlace, keepPlace */

/**
 * The reader's place is in the address, so that it can be shared: index.html#scenario/ttl:never-expires-early?q=ttl.
 * The part before the question mark is called "at", and names a disclosure by its data-place. The history entry
 * also lists all that are open, which lets Back and a reload give the same page, and the browser its scroll position.
 *
 * @typedef {Record<string, string>} Place
 * @typedef {{children: Child[], show: (place: Place) => void}} Page
 */

/** @type {WeakMap<Element, () => Child>} */
const unbuilt = new WeakMap();

/**
 * Makes a disclosure that has an address. Its content is built when it first opens, since a report may have hundreds
 * of timelines.
 *
 * @param {string} classes
 * @param {string} at
 * @param {HTMLElement} summary
 * @param {() => Child} [build]
 * @returns {HTMLDetailsElement}
 */
function disclosure(classes, at, summary, build) {
  const details = el("details", { "class": classes, "data-place": at }, summary);
  if (build) unbuilt.set(details, build);
  details.addEventListener("toggle", () => {
    if (details.open) openNow(details);
    rememberOpen();
  });
  summary.addEventListener("click", () => {
    const outer = details.parentElement?.closest("[data-place]");
    changePlace({ at: details.open ? (outer?.getAttribute("data-place") ?? "") : at });
  });
  return details;
}

/**
 * Opens a disclosure with its content, where the toggle event would come only later.
 *
 * @param {HTMLDetailsElement} details
 * @returns {HTMLDetailsElement}
 */
function openNow(details) {
  const content = unbuilt.get(details)?.();
  unbuilt.delete(details);
  if (content) details.append(content);
  details.open = true;
  return details;
}

/**
 * @param {string} [hash]
 * @returns {Place}
 */
function currentPlace(hash = location.hash) {
  return Object.fromEntries(new URLSearchParams(`at=${hash.slice(1).replace("?", "&")}`));
}

/**
 * @param {Place} place
 * @returns {string}
 */
function addressOf({ at = "", ...options }) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString();
  return `#${encodeURIComponent(at)}${query && `?${query}`}`.replace(/%2F|%3A|%2C/g, decodeURIComponent);
}

/**
 * @param {Run} run
 * @param {string} at
 * @param {...(Child | Child[])} children
 * @returns {HTMLAnchorElement}
 */
function linkTo(run, at, ...children) {
  return el("a", { href: addressOf({ at, run: run.number ?? "" }) }, ...children);
}

/**
 * Changes the address without a new entry in the history.
 *
 * @param {Place} change
 */
function changePlace(change) {
  history.replaceState(history.state, "", addressOf({ ...currentPlace(), ...change }));
}

/** @returns {HTMLDetailsElement[]} */
function disclosures() {
  return [...document.querySelectorAll("details")].filter((details) => details.dataset.place);
}

function rememberOpen() {
  const open = disclosures().filter((details) => details.open).map((details) => details.dataset.place);
  if (JSON.stringify(open) !== JSON.stringify(history.state?.open)) history.replaceState({ ...history.state, open }, "");
}

/** @param {string[]} open each after those that hold it */
function reopen(open) {
  for (const at of open) {
    const details = document.querySelector(`details[data-place="${CSS.escape(at)}"]`);
    if (details instanceof HTMLDetailsElement) openNow(details);
  }
  for (const details of disclosures()) details.open &&= open.includes(details.dataset.place ?? "");
}

/**
 * Opens what an address names, or failing that the result which it is part of.
 *
 * @param {string} at
 */
function reveal(at) {
  const holder = disclosures().find((details) => at.startsWith(`${details.dataset.place}:`));
  if (holder) openNow(holder);
  const target = disclosures().find((details) => details.dataset.place === at) ?? holder;
  if (!target) return;
  for (const sibling of target.parentElement?.querySelectorAll(":scope > .failure") ?? []) sibling.removeAttribute("open");
  for (const details of disclosures().filter((d) => d.contains(target))) openNow(details);
  // The rule stands above a result's failures, so start there unless that would leave the failure out of sight.
  const near = holder && target.getBoundingClientRect().top - holder.getBoundingClientRect().top < innerHeight / 2;
  const first = near ? holder : target;
  first.scrollIntoView();
  uncover(first);
  target.querySelector("summary")?.focus({ preventScroll: true });
}

/**
 * Scrolls an element out from under the sticky bars of the sections that it is in.
 *
 * @param {Element} element
 */
function uncover(element) {
  const bars = [...document.querySelectorAll(".toolbar, thead, dialog > header")].filter((bar) => getComputedStyle(bar).position === "sticky");
  const over = bars.filter((bar) => bar.parentElement?.contains(element) && !bar.contains(element));
  const dialog = element.closest("dialog");
  const clearFrom = over.reduce((y, bar) => y + bar.getBoundingClientRect().height, dialog ? dialog.getBoundingClientRect().top + dialog.clientTop : 0);
  const hidden = clearFrom - element.getBoundingClientRect().top;
  if (over.length > 0 && hidden > 0) (dialog ?? window).scrollBy(0, -Math.ceil(hidden));
}

/**
 * Shows the place in the address, now and whenever a link or the history changes it.
 *
 * @param {Page} page
 */
function keepPlace(page) {
  const arrive = () => {
    const [place, open] = [currentPlace(), history.state?.open];
    page.show(place);
    if (open) reopen(open);
    else reveal(place.at);
    rememberOpen();
  };
  addEventListener("popstate", arrive);
  addEventListener("click", (event) => {
    const href = event.target instanceof Element && event.target.closest("a[href^='#']")?.getAttribute("href");
    if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
    // Unlike the browser, keep the search and the filter.
    event.preventDefault();
    rememberOpen();
    const address = addressOf({ ...currentPlace(), run: "", ...currentPlace(href) });
    if (address === location.hash) history.replaceState({ followed: history.state?.followed }, "");
    else history.pushState({ followed: true }, "", address);
    arrive();
  });
  addEventListener("focusin", ({ target }) => target instanceof Element && target.matches(":focus-visible") && uncover(target));
  arrive();
}
