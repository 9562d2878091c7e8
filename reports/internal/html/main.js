/* global el, comparisonPage, keepPlace, runPage */
/* exported main */

function main() {
  /** @type {{runs: Run[], comparison?: Comparison}} */
  const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
  report.runs.forEach((run, i) => prepare(run, report.comparison && String(i + 1)));
  const [first] = report.runs;
  const page = report.comparison ? comparisonPage(report.comparison, report.runs) : runPage(first);
  const title = el("span", {}, el("b", {}, "conform"), " ", report.comparison ? "report" : first.command);
  document.body.append(
    el("nav", {}, title, themeButton()),
    el("main", {}, page.children),
    el("footer", "aside", `conform ${first.conform ?? ""}`),
  );
  addEventListener("keydown", focusSearchOnSlash);
  keepPlace(page);
}

/**
 * @param {Run} run
 * @param {string | undefined} number
 */
function prepare(run, number) {
  run.number = number;
  run.byID = new Map(run.results.map((result) => [result.id, result]));
  for (const { id, headline } of run.fixed ?? []) {
    Object.assign(run.byID.get(id) ?? {}, { status: "fixed", reason: headline, failures: [], warnings: undefined });
  }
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
  const search = ["dialog[open] [type=search]", ".toolbar input", "[type=search]"].map((box) => document.querySelector(box)).find(Boolean);
  if (event.key === "/" && search instanceof HTMLElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
}
