// Additions to the theme on every page: downloads, enlarged figures, and wide formulas and tables.

// Below this zoom, a table's text or a formula's subscripts would be hard to read.
const MIN_ZOOM = 0.8;
// Borders and glyphs are rounded to whole pixels, so the zoom leaves a margin.
const ZOOM_MARGIN = 0.01;
// An accent extends beyond its inline formula by up to this many pixels, which is no overflow.
const MAX_ACCENT_OVERHANG = 4;
// The maximum fraction of a scrolling table's visible width that its pinned columns cover.
const MAX_PINNED_FRACTION = 0.6;

const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
const hasOverflow = (container) => container.scrollWidth > container.clientWidth + 1;

/** Save `base64` as `fileName`. The download button calls this with the page's source. */
function saveFile(fileName, base64) {
  const href = `data:application/octet-stream;base64,${base64}`;
  createElement("a", { href, download: fileName }).click();
}

/** Show an image in a modal dialog, which a click, Escape or the Back button closes. */
function showEnlargedImage({ src, alt }) {
  const dialog = createElement("dialog", { className: "enlarged" });
  dialog.append(
    createElement("button", { textContent: "Close" }),
    createElement("img", { src, alt }),
  );
  // The dialog has its own history entry, so that Back closes it and stays on the page.
  history.pushState({ isEnlarged: true }, "");
  addEventListener("popstate", () => dialog.close(), { once: true });
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => {
    dialog.remove();
    if (history.state?.isEnlarged) history.back();
  };
  document.body.append(dialog);
  dialog.showModal();
}

function addEnlargeButton(image) {
  const button = createElement("button", { className: "enlarge", title: "Enlarge the figure" });
  button.onclick = () => showEnlargedImage(image);
  image.replaceWith(button);
  button.append(image, createElement("span", { textContent: "Tap or click to enlarge" }));
}

/** Pin the columns that identify a row of `table`: the left-aligned ones, or else the first. */
function pinLabelColumns(table, visibleWidth) {
  const headers = [...table.rows[0].cells];
  const firstNumericIndex = headers.findIndex((header) => header.matches(".text-right"));
  const widths = headers
    .slice(0, Math.max(firstNumericIndex, 1))
    .map((header) => header.getBoundingClientRect().width);
  // If the labels are too wide, the outer ones scroll away and the innermost stays.
  const totalWidth = widths.reduce((sum, width) => sum + width);
  let offset = 0;
  for (const width of widths.slice(0, -1)) {
    if (totalWidth + offset > MAX_PINNED_FRACTION * visibleWidth) offset -= width;
  }
  for (const [index, width] of widths.entries()) {
    for (const row of table.rows) {
      row.cells[index]?.classList.add("pinned");
      row.cells[index]?.style.setProperty("--pinned-offset", `${offset}px`);
    }
    offset += width;
  }
}

/** Build the hint above a scrolling `container`. It repeats any equation number, which is hidden. */
function buildScrollHint(container) {
  const numbers = [...container.querySelectorAll(":scope > mjx-container mtext")]
    .map((text) => text.textContent)
    .filter((text) => /^\(\d.*\)$/.test(text));
  if (!numbers.length) return "Scroll sideways for more →";
  return `Equation ${numbers.join(", ")}: scroll sideways →`;
}

/** Shrink the content of `container` if that makes it fit, and otherwise make it scroll. */
function fitContent(container) {
  container.style.setProperty("--zoom", 1);
  const zoom = container.clientWidth / container.scrollWidth - ZOOM_MARGIN;
  if (hasOverflow(container) && zoom >= MIN_ZOOM) container.style.setProperty("--zoom", zoom);
  const scrolls = hasOverflow(container);
  container.classList.toggle("scrolls", scrolls);
  container.classList.toggle("fits", !scrolls);
  if (!scrolls) return;
  container.dataset.hint = buildScrollHint(container);
  const table = container.querySelector("table.table");
  if (table) pinLabelColumns(table, container.clientWidth);
}

/** Refit `container` whenever it or its content is resized, as by typesetting. */
function observeSize(container) {
  // An observer must not resize its targets before the next frame.
  const observer = new ResizeObserver(() => requestAnimationFrame(() => fitContent(container)));
  for (const element of [container, ...container.children]) observer.observe(element);
}

/** Refit the inline formulas that are wider than a line. Fitting the others would only cost time. */
function fitInlineFormulas() {
  const formulas = [...document.querySelectorAll(".bd-article span.math")];
  const wasFitted = (formula) => formula.matches(".scrolls, .fits");
  const isTooWide = (formula) => formula.scrollWidth > formula.clientWidth + MAX_ACCENT_OVERHANG;
  formulas.filter((formula) => isTooWide(formula) || wasFitted(formula)).forEach(fitContent);
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".bd-article img").forEach(addEnlargeButton);
  document.querySelectorAll(".pst-scrollable-table-container, div.math").forEach(observeSize);
  const observer = new ResizeObserver(() => requestAnimationFrame(fitInlineFormulas));
  for (const formula of document.querySelectorAll(".bd-article, .bd-article span.math")) {
    observer.observe(formula);
  }
});
