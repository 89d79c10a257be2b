"use strict";

const PAGE_SIZE = 8;
// In pixels, as page.css has them. The padding allows for a scroll bar.
const [WIDEST_PAGE, PAGE_PADDING, COLUMN_GAP, TWO_COLUMNS] = [1160, 56, 28, 900];

// Text only ever enters the page through this, so it cannot become markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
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

// Where a table is too wide, each row wraps, with a cell's header above it. A media query says when, so it holds in print too.
const stackingWidths = new Set();
function stackWhenNarrow(table, columnsOfPage = 1) {
  const headers = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, column) => (cell.dataset.header = headers[column]));
  table.style.width = "min-content";
  const needed = table.offsetWidth;
  table.style.width = "";
  const halved = columnsOfPage * needed + COLUMN_GAP + PAGE_PADDING;
  const width = 20 * Math.ceil((columnsOfPage > 1 && halved > TWO_COLUMNS ? halved : needed + PAGE_PADDING) / 20);
  table.classList.add(`needs-${width}`);
  if (stackingWidths.has(width)) return;
  stackingWidths.add(width);
  const own = `table.needs-${width}`;
  document.styleSheets[0].insertRule(`@media ${width > WIDEST_PAGE ? "all" : `(max-width: ${width}px)`} {
    ${own}, ${own} tbody { display: block; }
    ${own} thead, ${own} td:empty { display: none; }
    ${own} tr { display: flex; flex-wrap: wrap; padding: 4px 0; }
    ${own} td { text-align: left; white-space: normal; overflow-wrap: anywhere; }
    ${own} td:first-child { flex-basis: 100%; font-weight: 600; }
    ${own} td::before { content: attr(data-header); display: block; font-size: 12px; font-weight: 400; color: #555d66; }
  }`, document.styleSheets[0].cssRules.length);
}

// A folded table has no width to measure, and a fold would hide its content in print.
function unfold() {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((fold) => (fold.open = true));
  return () => folded.forEach((fold) => (fold.open = false));
}

function replies(entry, data, letter) {
  return entry.answers.flatMap((answer, arm) => {
    if (!answer?.reply) return [];
    const { text, cut, order } = answer.reply;
    const moved = order.flatMap((own, shown) => (shown === own ? [] : [`${letter(own)} as ${letter(shown)}`]));
    const lead = `${data.arms[arm]}${moved.length ? ` was shown ${moved.join(", ")}, and` : ""} replied${cut ? ", until it was cut short" : ""}:`;
    return [element("p", "note", lead), element("p", "reply", text)];
  });
}

function card(entry, data, showsDoubt) {
  const letter = (index) => String.fromCharCode(65 + index);
  const marked = (index) => (index === entry.label ? "answer" : "");
  const options = entry.options.map((option, index) => element("li", marked(index), index === entry.label ? `${option} ✓` : option));
  const header = element("tr", "", element("th", "", "arm"),
    ...entry.options.map((_, index) => element("th", `figure ${marked(index)}`, letter(index))), element("th", "figure", "seeds right"));
  const row = (answer, arm) => element("tr", "", element("td", "", data.arms[arm]),
    ...answer.percent.map((percent) => element("td", `figure ${percent > 0 && percent === Math.max(...answer.percent) ? "top" : ""}`, `${percent}%`)),
    element("td", "figure", `${answer.right} of ${answer.seeds}${answer.truncated ? ", cut" : ""}${answer.unanswered ? `, ${answer.unanswered} unanswered` : ""}`));
  const rows = entry.answers.flatMap((answer, arm) => (answer ? [row(answer, arm)] : []));
  const table = element("table", "", element("thead", "", header), element("tbody", "", ...rows));
  const facts = [entry.set, entry.id, ...Object.entries(entry.tags).map(([tag, value]) => `${tag}: ${value}`)].filter(Boolean);
  const doubt = entry.suspect && showsDoubt ? [element("p", "doubt", `Disputed: ${entry.suspect[1]}.`)] : [];
  const passage = data.passages[entry.passage];
  const asked = [element("p", "asked", entry.question), element("ol", "", ...options), ...doubt];
  // Without a passage, the question takes its place beside the answers.
  const [left, right] = passage ? [[element("p", "passage", passage)], asked] : [asked, []];
  return element("article", "",
    element("div", "", element("p", "note", facts.join(" · ")), ...left),
    element("div", "", ...right, element("div", "scroll", table), ...replies(entry, data, letter)));
}

function browseErrors(form, data) {
  const { wrong, right, set, order, text } = form.elements;
  const more = document.getElementById("more");
  data.arms.forEach((name, arm) => [wrong, right].forEach((menu) => menu.add(new Option(name, arm))));
  new Set(data.questions.map((entry) => entry.set).filter(Boolean)).forEach((name) => set.add(new Option(name, name)));
  order.options[1].defaultSelected = data.suspects_first;
  const place = (entry) => entry.suspect?.[0] ?? data.questions.length;
  const bySuspicion = [...data.questions].sort((a, b) => place(a) - place(b));

  const margin = (answer) => (answer ? 2 * answer.right - answer.seeds : 0);
  const wording = (entry) => [entry.id, entry.question, ...entry.options, ...Object.values(entry.tags), data.passages[entry.passage]];
  const plain = (words) => words.trim().replace(/\s+/g, " ").toLowerCase();
  const isWrong = ({ answers }) =>
    wrong.value === "seed" || (wrong.value === "" ? answers : [answers[wrong.value]]).some((answer) => margin(answer) < 0);
  const matches = (entry) =>
    isWrong(entry) &&
    (right.value === "" || margin(entry.answers[right.value]) > 0) &&
    (set.value === "" || entry.set === set.value) &&
    (plain(text.value) === "" || wording(entry).some((part) => plain(part).includes(plain(text.value))));

  let limit = PAGE_SIZE;
  function show(newLimit) {
    limit = newLimit;
    const found = (order.value ? bySuspicion : data.questions).filter(matches);
    document.getElementById("questions").replaceChildren(...found.slice(0, limit).map((entry) => card(entry, data, order.value)));
    document.querySelectorAll("#questions table").forEach((table) => stackWhenNarrow(table, 2));
    const beyond = data.left_out ? ` ${data.left_out} more did not fit into the report.` : "";
    const caution = order.value ? " A disputed key may be right: weak or few models mostly dispute hard questions." : "";
    document.getElementById("count").textContent =
      `${found.length} of the ${data.questions.length} questions that some seed gets wrong.${beyond} An arm is wrong or right where most of its seeds are. Percentages are mean probabilities over seeds.${caution}`;
    more.hidden = found.length <= limit;
  }
  form.addEventListener("input", () => show(PAGE_SIZE));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => show(limit + 3 * PAGE_SIZE));
  // After Back, a browser fills in the form with no event of its own, and may do so just after this one.
  window.addEventListener("pageshow", () => setTimeout(() => show(limit)));
  show(PAGE_SIZE);
}

offerDownloads();
const refold = unfold();
document.querySelectorAll("table").forEach((table) => stackWhenNarrow(table));
refold();
window.addEventListener("beforeprint", () => window.addEventListener("afterprint", unfold(), { once: true }));
const filters = document.getElementById("filters");
if (filters) browseErrors(filters, JSON.parse(document.getElementById("data").textContent));
