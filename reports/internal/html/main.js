/* global el, comparisonPage, runPage */
/* exported main */

function main() {
  /** @type {{runs: Run[], comparison?: Comparison}} */
  const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const [first] = report.runs;
  const title = el("span", {}, el("b", {}, "conform"), " ", report.comparison ? "report" : first.command);
  document.body.append(
    el("nav", {}, title, themeButton()),
    el("main", {}, report.comparison ? comparisonPage(report.comparison, report.runs) : runPage(first)),
    el("footer", "aside", `conform ${first.conform ?? ""}`),
  );
  addEventListener("keydown", focusSearchOnSlash);
  addEventListener("hashchange", openLinkedResult);
  openLinkedResult();
}

/** @returns {HTMLElement} */
function themeButton() {
  const button = el("button", { "type": "button", "aria-label": "Switch between light and dark" }, "◐ Theme");
  button.addEventListener("click", () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  });
  return button;
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const search = document.querySelector("input");
  if (event.key === "/" && search && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
}

/** Opens the result that the address names, as in index.html#scenario/ttl. */
function openLinkedResult() {
  const linked = [...document.querySelectorAll("details")].find((d) => d.dataset.id && `#${encodeURI(d.dataset.id)}` === location.hash);
  for (let details = linked; details; details = details.parentElement?.closest("details") ?? undefined) {
    details.open = true;
    details.hidden = false;
  }
  linked?.scrollIntoView();
}
