// In pixels, as page.css has them. Each padding allows for a scroll bar.
const [WIDEST_PAGE, PAGE_PADDING, BOX_PADDING, COLUMN_GAP, TWO_COLUMNS] = [1160, 56, 38, 28, 900];

// Text only ever enters the page through this, so it cannot become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function listContents() {
  for (const heading of document.querySelectorAll("section > h2, h3[id]")) {
    const link = element("a", "", heading.textContent);
    link.href = `#${heading.closest("[id]").id}`;
    document.querySelector("nav").append(link);
  }
}

function offerDownloads() {
  for (const figure of document.querySelectorAll("figure")) {
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const link = element("a", "", "Save as SVG");
    link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    link.download = `${figure.dataset.file}.svg`;
    figure.append(link);
  }
}

// Where a table is too wide, it takes the rules of `.stacked`. A media query says when, so it holds in print too.
const sheet = document.styleSheets[0];
const stacked = [...sheet.cssRules].find((rule) => rule.selectorText === ".stacked").cssText;
const stackingWidths = new Set();
function stackWhenNarrow(table, columnsOfPage = 1) {
  const headers = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, column) => (cell.dataset.header = headers[column]));
  table.style.width = "min-content";
  const needed = table.offsetWidth + (table.closest(".tall") ? BOX_PADDING : 0);
  table.style.width = "";
  const halved = columnsOfPage * needed + COLUMN_GAP + PAGE_PADDING;
  const width = 20 * Math.ceil((columnsOfPage > 1 && halved > TWO_COLUMNS ? halved : needed + PAGE_PADDING) / 20);
  table.classList.add(`needs-${width}`);
  if (stackingWidths.has(width)) return;
  stackingWidths.add(width);
  const media = width > WIDEST_PAGE ? "all" : `(max-width: ${width}px)`;
  sheet.insertRule(`@media ${media} { ${stacked.replace(".stacked", `table.needs-${width}`)} }`, sheet.cssRules.length);
}

// A folded table has no width to measure, and a fold would hide its content in print.
function unfold() {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((fold) => (fold.open = true));
  return () => folded.forEach((fold) => (fold.open = false));
}

listContents();
offerDownloads();
const refold = unfold();
document.querySelectorAll("table").forEach((table) => stackWhenNarrow(table));
refold();
window.addEventListener("beforeprint", () => window.addEventListener("afterprint", unfold(), { once: true }));
