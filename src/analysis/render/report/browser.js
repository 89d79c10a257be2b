const PAGE_SIZE = 8;
// A card's table of more arms than this scrolls.
const MAX_ARMS_IN_FULL = 10;

const letter = (option) => String.fromCharCode(65 + option);
const seedsChoosing = (answer, option) => answer.choices.filter((choice) => choice === option).length;

// `B ✓ ×2, C`, the commonest first.
function describeChoices(answer, key) {
  const options = [...new Set(answer.choices)].sort((a, b) => seedsChoosing(answer, b) - seedsChoosing(answer, a));
  const describe = (option) => {
    const times = options.length > 1 && seedsChoosing(answer, option) > 1 ? ` ×${seedsChoosing(answer, option)}` : "";
    return element("span", option === key ? "right" : "wrong", option === null ? "none" : letter(option), option === key ? " ✓" : "", times);
  };
  return options.flatMap((option) => [", ", describe(option)]).slice(1);
}

// The table of a card, and what its signs mean.
function answerTable(entry, answers) {
  const right = (answer) => `${seedsChoosing(answer, entry.label)} of ${answer.choices.length}`;
  const seeded = answers.filter((answer) => answer.choices.length > 1);
  const hasPercent = answers.some((answer) => answer.percent.length);
  const columns = [
    ["arm", "", (answer) => [answer.arm, answer.truncated ? element("span", "cut", " (cut)") : ""]],
    ["chose", "chose", (answer) => describeChoices(answer, entry.label)],
    ...(seeded.length ? [["seeds right", "figure", (answer) => [right(answer)]]] : []),
    ...(hasPercent ? entry.options : []).map((_, option) =>
      [letter(option), option === entry.label ? "figure answer" : "figure", (answer) => [answer.percent.length ? `${answer.percent[option]}%` : ""]]),
  ];
  const header = element("tr", "", ...columns.map(([name, kind]) => element("th", kind, name)));
  const rows = answers.map((answer) => element("tr", "", ...columns.map(([, kind, cell]) => element("td", kind, ...cell(answer)))));
  const example = seeded.find((answer) => new Set(answer.choices).size > 1) ?? seeded[0];
  const notes = [
    example && `“${right(example)}”: of the arm's ${example.choices.length} seeds, ${seedsChoosing(example, entry.label)} chose the key.`,
    hasPercent && (example ? "Percentages are mean probabilities over seeds." : "Percentages are probabilities."),
    answers.some((answer) => answer.truncated) && "“cut”: the text was too long for the arm's input, so it saw only a part.",
    answers.some((answer) => answer.choices.includes(null)) && "“none”: no answer, which counts as wrong.",
  ];
  const table = element("table", "", element("thead", "", header), element("tbody", "", ...rows));
  return [element("div", rows.length > MAX_ARMS_IN_FULL ? "scroll tall" : "scroll", table), element("p", "note legend", notes.filter(Boolean).join(" "))];
}

function reply({ arm, reply: { text, cut, order } }) {
  const moved = order.flatMap((own, shown) => (shown === own ? [] : [`${letter(own)} as ${letter(shown)}`]));
  const lead = `${arm}${moved.length ? ` was shown ${moved.join(", ")}, and` : ""} replied${cut ? ", until it was cut short" : ""}:`;
  return [element("p", "note", lead), element("p", "reply", text)];
}

// `arms` are the indices of the arms, in the order to show.
function card(entry, data, { arms, mark, showsDoubt }) {
  const answers = arms.filter((arm) => entry.answers[arm]).map((arm) => ({ ...entry.answers[arm], arm: data.arms[arm] }));
  const options = entry.options.map((option, index) =>
    index === entry.label ? element("li", "answer", ...mark(option), " ✓") : element("li", "", ...mark(option)));
  const tags = Object.entries(entry.tags).flatMap(([tag, value]) => [` · ${tag}: `, ...mark(value)]);
  const facts = element("p", "note facts", entry.set && `${entry.set} · `, ...mark(entry.id), ...tags);
  const doubt = entry.suspect && showsDoubt ? [element("p", "doubt", `Disputed: ${entry.suspect[1]}.`)] : [];
  const passage = data.passages[entry.passage];
  const asked = [element("p", "asked", ...mark(entry.question)), element("ol", "", ...options), ...doubt];
  // Without a passage, the question takes its place beside the answers.
  const [left, right] = passage ? [[element("p", "passage", ...mark(passage))], asked] : [asked, []];
  return element("article", "",
    element("div", "", facts, ...left),
    element("div", "", ...right, ...answerTable(entry, answers), ...answers.filter((answer) => answer.reply).flatMap(reply)));
}

function browseErrors(form, data) {
  const { wrong, right, set, order, text } = form.elements;
  const more = document.getElementById("more");
  const list = document.getElementById("questions");
  data.arms.forEach((name, arm) => [wrong, right].forEach((menu) => menu.add(new Option(name, arm))));
  new Set(data.questions.map((entry) => entry.set).filter(Boolean)).forEach((name) => set.add(new Option(name, name)));
  order.options[1].defaultSelected = data.suspects_first;
  const place = (entry) => entry.suspect?.[0] ?? data.questions.length;
  const bySuspicion = [...data.questions].sort((a, b) => place(a) - place(b));

  // No phrase runs on from one part into the next.
  const wording = (entry) => [entry.id, entry.question, ...entry.options, ...Object.values(entry.tags), data.passages[entry.passage]].join("\0");
  const wordings = new Map(data.questions.map((entry) => [entry, wording(entry)]));
  const margin = (answer, key) => (answer ? 2 * seedsChoosing(answer, key) - answer.choices.length : 0);
  const isWrong = ({ answers, label }) =>
    wrong.value === "seed" || (wrong.value === "" ? answers : [answers[wrong.value]]).some((answer) => margin(answer, label) < 0);
  const passesFilters = (entry) =>
    isWrong(entry) && (right.value === "" || margin(entry.answers[right.value], entry.label) > 0) && (set.value === "" || entry.set === set.value);

  let limit = PAGE_SIZE;
  function show(newLimit) {
    limit = newLimit;
    const query = parseQuery(text.value, [...wordings.values()]);
    const found = (order.value ? bySuspicion : data.questions).filter((entry) => passesFilters(entry) && query.isIn(wordings.get(entry)));
    const named = [wrong.value, right.value].filter((arm) => arm in data.arms);
    const view = { arms: [...new Set([...named, ...Object.keys(data.arms)])], mark: query.mark, showsDoubt: order.value };
    list.replaceChildren(...found.slice(0, limit).map((entry) => card(entry, data, view)));
    list.querySelectorAll("table").forEach((table) => stackWhenNarrow(table, 2));
    for (const match of list.querySelectorAll(".passage mark:first-of-type")) {
      match.parentElement.scrollTop = match.offsetTop - match.parentElement.clientHeight / 2;
    }
    const sentences = [
      `${found.length} of the ${data.questions.length} questions that some seed gets wrong.`,
      data.left_out && `${data.left_out} more did not fit into the report.`,
      query.unfinished && found.length && `None has “${query.unfinished}” whole, so these have a word that begins with it.`,
      order.value && "A disputed key may be right: weak or few models mostly dispute hard questions.",
    ];
    document.getElementById("count").textContent = sentences.filter(Boolean).join(" ");
    more.hidden = found.length <= limit;
  }
  form.addEventListener("input", () => show(PAGE_SIZE));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => show(limit + 3 * PAGE_SIZE));
  // After Back, a browser fills in the form with no event of its own, and may do so just after this one.
  window.addEventListener("pageshow", () => setTimeout(() => show(limit)));
  show(PAGE_SIZE);
}

const filters = document.getElementById("filters");
// An accent may be stored apart from its letter, which is not how it is typed.
const composed = (_, value) => (typeof value === "string" ? value.normalize() : value);
if (filters) browseErrors(filters, JSON.parse(document.getElementById("data").textContent, composed));
