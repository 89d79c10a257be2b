const APOSTROPHES = "'’‘ʼ`´′＇";
// No space marks where their words end, or in Korean where a particle begins.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"].map((script) => `\\p{sc=${script}}`);
const WORD_LETTER = `(?:(?![${UNSPACED.join("")}ー${APOSTROPHES}])[\\p{L}\\p{N}\\p{M}])`;

// Finds a word or a phrase, though not within another word. With `isWhole` false, its last word may go on.
function termPattern(term, isWhole) {
  const literal = term
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(new RegExp(`[${APOSTROPHES}]`, "g"), `[${APOSTROPHES}]`)
    .replace(/\s+/g, "\\s+");
  // Looking back only after a match is many times quicker.
  const start = new RegExp(`^${WORD_LETTER}`, "u").test(term) ? `(?<!${WORD_LETTER}${literal})` : "";
  const end = isWhole && new RegExp(`${WORD_LETTER}$`, "u").test(term) ? `(?!${WORD_LETTER})` : "";
  return new RegExp(literal + start + end, "iu");
}

// `texts` are all that can be found. A last word that none of them has whole is taken to be unfinished.
function parseQuery(query, texts) {
  const parts = query.normalize().replace(/[“”„]/g, '"').match(/"[^"]*"?|[^\s"]+/g) ?? [];
  const terms = parts.map((part) => part.replaceAll('"', "").trim()).filter(Boolean);
  const patterns = terms.map((term) => termPattern(term, true));
  const isOpen = /[^\s"”]$/.test(query) && !texts.some((text) => patterns.at(-1).test(text));
  if (isOpen) patterns.splice(-1, 1, termPattern(terms.at(-1), false));
  const longestFirst = patterns.map((pattern) => pattern.source).sort((a, b) => b.length - a.length);
  const any = new RegExp(`(${longestFirst.join("|")})`, "iu");
  return {
    unfinished: isOpen ? terms.at(-1) : "",
    isIn: (text) => patterns.every((pattern) => pattern.test(text)),
    mark: (text) => (terms.length ? text.split(any).map((piece, at) => (at % 2 ? element("mark", "", piece) : piece)) : [text]),
  };
}
