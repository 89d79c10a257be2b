"use strict";

const PAGE_SIZE = 8;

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
    link.download = `${figure.dataset.name}.svg`;
    figure.querySelector("figcaption").append(link);
  }
}

function card(entry, data) {
  const asked = entry.answers.map((answer, arm) => ({ answer, name: data.arms[arm] })).filter(({ answer }) => answer);
  const row = (className, tag, first, cell) =>
    element("tr", className, element(tag, "", first), ...asked.map((arm) => cell(arm, (text, extra = "") => element(tag, `figure ${extra}`, text))));
  const options = entry.options.map((option, index) =>
    row(index === entry.label ? "answer" : "", "td", index === entry.label ? `${option} ✓` : option, ({ answer }, cell) =>
      cell(`${answer.percent[index]}%`, answer.percent[index] === Math.max(...answer.percent) ? "top" : "")));
  const table = element("table", "",
    element("thead", "", row("", "th", "option", ({ name }, cell) => cell(name))),
    element("tbody", "", ...options, row("note", "td", "seeds right", ({ answer }, cell) =>
      cell(`${answer.right} of ${answer.seeds}${answer.truncated ? ", cut" : ""}`))));
  const facts = [entry.set, entry.id, ...Object.entries(entry.tags).map(([tag, value]) => `${tag}: ${value}`)];
  return element("article", "",
    element("div", "", element("p", "note", facts.join(" · ")), element("p", "passage", data.passages[entry.passage])),
    element("div", "scroll", element("p", "asked", entry.question), table));
}

function browseErrors(form, data) {
  const { wrong, right, set, text } = form.elements;
  const more = document.getElementById("more");
  data.arms.forEach((name, arm) => [wrong, right].forEach((menu) => menu.add(new Option(name, arm))));
  new Set(data.questions.map((entry) => entry.set)).forEach((name) => set.add(new Option(name, name)));

  // An arm is wrong or right where most of its seeds are.
  const margin = (answer) => (answer ? 2 * answer.right - answer.seeds : 0);
  const wording = (entry) => [entry.id, entry.question, ...entry.options, ...Object.values(entry.tags), data.passages[entry.passage]];
  const matches = (entry) =>
    (wrong.value === "" || margin(entry.answers[wrong.value]) < 0) &&
    (right.value === "" || margin(entry.answers[right.value]) > 0) &&
    (set.value === "" || entry.set === set.value) &&
    wording(entry).some((part) => part.toLowerCase().includes(text.value.toLowerCase()));

  let limit = PAGE_SIZE;
  function show(newLimit) {
    limit = newLimit;
    const found = data.questions.filter(matches);
    document.getElementById("questions").replaceChildren(...found.slice(0, limit).map((entry) => card(entry, data)));
    const beyond = data.left_out ? ` ${data.left_out} more did not fit into the report.` : "";
    document.getElementById("count").textContent =
      `${found.length} of the ${data.questions.length} questions that some seed gets wrong.${beyond} Percentages are mean probabilities over seeds.`;
    more.hidden = found.length <= limit;
  }
  form.addEventListener("input", () => show(PAGE_SIZE));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => show(limit + 3 * PAGE_SIZE));
  show(PAGE_SIZE);
}

offerDownloads();
const filters = document.getElementById("filters");
if (filters) browseErrors(filters, JSON.parse(document.getElementById("data").textContent));
