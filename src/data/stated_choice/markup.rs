//! A generated text without its thinking, Markdown, LaTeX and tags.

use std::sync::LazyLock;

use regex::Regex;

const THINKING_STARTS: [&str; 4] = ["<think>", "<thinking>", "[THINK]", "<|channel|>analysis"];
const THINKING_ENDS: [&str; 4] = [
    "</think>",
    "</thinking>",
    "[/THINK]",
    "<|channel|>final<|message|>",
];

/// In order. A letter that is set off in any way ends up in brackets.
static REWRITES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let rewrites = [
        (r"\\(?:text|math)[a-z]* ?\{([^{}]*)\}", "$1"),
        (r"\\boxed|<answer>", " answer: "),
        (r"</?[a-z]+>|<\|[a-z_]+\|>|\\[()\[\]]", " "),
        (r#"[*_$`"'{]([A-Z])[.)]?[*_$`"'}]"#, "($1)"),
        (r"\[+([A-Za-z])\]+", "($1)"),
        (r#"[*$`"{}#\\]"#, ""),
        (r"[ \t\r_]+", " "),
        (r" ?\n ?", "\n"),
    ];
    let compile = |(pattern, with)| (Regex::new(pattern).expect("it is valid"), with);
    rewrites.into_iter().map(compile).collect()
});

/// What follows the thinking. A chat template may have opened that, so only its end need be here.
pub(super) fn final_part(text: &str) -> &str {
    let ends = THINKING_ENDS
        .iter()
        .filter_map(|end| Some(text.rfind(end)? + end.len()));
    let text = &text[ends.max().unwrap_or(0)..];
    let starts = THINKING_STARTS.iter().filter_map(|start| text.find(start));
    let text = &text[..starts.min().unwrap_or(text.len())];
    // A model that only continues text goes on to make up the next question.
    match text.split_once("\nQuestion:") {
        Some((own, next)) if next.contains("\nAnswer:") && !own.trim().is_empty() => own,
        _ => text,
    }
}

pub(super) fn plain(text: &str) -> String {
    let mut text: String = text.chars().map(narrow).collect();
    for (pattern, with) in REWRITES.iter() {
        text = pattern.replace_all(&text, *with).into_owned();
    }
    text.trim().to_owned()
}

fn narrow(letter: char) -> char {
    const FULL_WIDTH_OFFSET: u32 = 0xfee0;
    match letter {
        '！'..='～' => char::from_u32(u32::from(letter) - FULL_WIDTH_OFFSET).unwrap_or(letter),
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '。' => '.',
        '–' | '—' => '-',
        '\n' => letter,
        _ if letter.is_whitespace() => ' ',
        _ => letter,
    }
}
