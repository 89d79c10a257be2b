use super::*;

const TOYS: [&str; 4] = ["a fork", "a kite", "a ladder", "a vase"];

/// Each reply after the letter that it chooses, or `-` for none.
const FORMS: &[(char, &str)] = &[
    // A letter alone.
    ('B', "B"),
    ('A', "A"),
    ('B', " B\n"),
    ('B', "b"),
    ('A', "a"),
    ('B', "B."),
    ('B', "B)"),
    ('B', "(B)"),
    ('B', "(b)"),
    ('B', "b)"),
    ('B', "[B]"),
    ('B', "[[B]]"),
    ('B', "**B**"),
    ('A', "**A.**"),
    ('B', "*B*"),
    ('B', "__B__"),
    ('B', "$B$"),
    ('B', "`B`"),
    ('B', "\"B\""),
    ('B', "“B”"),
    ('B', "'B'"),
    ('B', "Ｂ"),
    ('B', "<b>B</b>"),
    ('B', "B<|im_end|>"),
    ('B', "Option B"),
    ('B', "option_b"),
    ('B', "\\(B\\)"),
    // With its words, or the words alone.
    ('B', "B. a kite"),
    ('A', "A. a fork"),
    ('B', "B) A kite."),
    ('B', "(B) a kite"),
    ('B', "B: a kite"),
    ('B', "B - a kite"),
    ('B', "B.a kite"),
    ('B', "**B. a kite**"),
    ('B', "a kite (B)"),
    ('B', "a kite"),
    ('B', "A kite."),
    ('B', "Answer: A kite"),
    ('B', "She bought a kite."),
    ('B', "She bought a kite, not a fork."),
    // A statement.
    ('B', "Answer: B"),
    ('B', "ANSWER: b"),
    ('B', "Answer:B"),
    ('B', "**Answer:** B"),
    ('B', "**Answer**: (B)"),
    ('B', "### Final Answer\n\nB"),
    ('B', "The answer is B."),
    ('A', "The answer is A because she needs one."),
    ('A', "the answer is a."),
    ('B', "The correct answer is:\r\n\r\n**B. a kite**"),
    ('B', "The best option is most likely option B."),
    ('B', "The answer to this question is (B)."),
    ('B', "I would choose B."),
    ('B', "I think it's B"),
    ('B', "I'd say B."),
    ('B', "B is the correct answer."),
    ('A', "A is correct."),
    ('B', "Option B best matches the passage."),
    ('B', "$\\boxed{B}$"),
    ('B', "So we get \\[ \\boxed{\\text{B}} \\]"),
    ('B', "<answer>B</answer>"),
    ('B', "{\"answer\": \"B\"}"),
    (
        'B',
        "```json\n{\"reason\": \"A is wrong\", \"answer\": \"b\"}\n```",
    ),
    ('B', "答案是B。"),
    ('B', "答案：B"),
    ('B', "Solution: B"),
    ('B', "The best title for the passage is B."),
    ('B', "The best title is B. The passage is about the wind."),
    ('A', "A would be the best answer."),
    // Other letters on the way.
    ('C', "A is wrong. C."),
    (
        'B',
        "The answer is B. The most tempting choice is A. It lacks support.",
    ),
    ('B', "Answer: B. We solved for (i) the cost, and so x."),
    ('C', "A kite is wrong, so C"),
    ('C', "A is wrong, B is wrong, so C."),
    ('C', "Not A, not B, but C."),
    ('D', "A, B and C are all wrong, which leaves D."),
    ('B', "The answer is B, not A."),
    ('B', "The answer is B, and C is wrong."),
    ('B', "The answer is not A. It is B."),
    ('B', "B, because A is never mentioned."),
    ('B', "B. A fork is not mentioned."),
    ('B', "The answer is B. A fork would be of no use to her."),
    ('B', "B\n\nOption A is tempting, and so is option D."),
    ('B', "The answer is B. Option A would need a kitchen."),
    ('B', "The answer is B. A wrong answer is C."),
    ('C', "The answer is A. Wait, no. The answer is C."),
    ('C', "The answer is A. Wait, actually C is correct."),
    ('C', "If the answer is A, she would eat. She climbs.\n\nC"),
    ('B', "The answer is B. If the answer is A, nothing flies."),
    ('B', "Answer A is wrong. Answer B is right."),
    (
        'B',
        "A. a fork: wrong\nB. a kite: correct\nC. a ladder: wrong\nD. a vase: wrong",
    ),
    (
        'D',
        "To find the answer:\nA. a fork - no\nB. a kite - no\nC. a ladder - no\nD. a vase - yes\n\nD",
    ),
    (
        'B',
        "B. a kite\n\nExplanation:\nA. a fork is not sold there.\nC. a ladder is not either.",
    ),
    (
        'B',
        "The answer is B. A is correct, C is correct and D is correct, but B is not true.",
    ),
    (
        'B',
        "A girl in the U.S.A. takes vitamin C at 9 A.M. I am sure that the answer is B.",
    ),
    (
        'B',
        "B\n\nTom got a vase.\nQuestion: What did Tom get?\nAnswer: D",
    ),
    // Thinking.
    ('C', "<think>The answer is A. Or B? No, D.</think>C"),
    ('C', "Maybe the answer is A.\n</think>\n\n**C**"),
    ('C', "[THINK]Answer: A[/THINK]The answer is C."),
    (
        'C',
        "<|channel|>analysis<|message|>Answer: A<|end|><|channel|>final<|message|>C",
    ),
    ('-', "<think>The answer is A, unless"),
    ('-', "<think>The answer is A.</think>"),
    // No choice.
    ('-', ""),
    ('-', "I don't know."),
    ('-', "I cannot answer that without the passage."),
    ('-', "A good question!"),
    ('-', "As an AI, I have no view."),
    ('-', "She takes vitamin C."),
    ('-', "E"),
    ('-', "B looks good, but the answer is E."),
    ('-', "A or B"),
    ('-', "A/B"),
    ('-', "The answer is A or B."),
    ('-', "The answer is either (A) or (C)."),
    ('-', "Answer: A, C"),
    ('-', "Both A and B are correct."),
    ('-', "a fork or a kite"),
    ('-', "B. a fork"),
    ('-', "Not B."),
    ('-', "B is wrong."),
    ('-', "I don't think the answer is B."),
    ('-', "Is the answer B?"),
    ('-', "None of the options fits, not even option B."),
    ('-', "A. a fork\nB. a kite\nC. a ladder\nD. a vase"),
    (
        '-',
        "Option A is about food. The title is C. Or so it may seem.",
    ),
    ('-', "2"),
];

fn letter(choice: Option<usize>) -> char {
    choice.map_or('-', |option| char::from(b'A' + option as u8))
}

fn owned(options: &[&str]) -> Vec<String> {
    options.iter().map(ToString::to_string).collect()
}

#[test]
fn every_form_of_reply_is_read_as_it_is_meant() {
    let read = |reply| letter(stated_choice(reply, &owned(&TOYS)));
    let misread = FORMS.iter().filter(|(meant, reply)| read(reply) != *meant);
    let misread: Vec<_> = misread
        .map(|(meant, reply)| format!("{reply:?} is {meant}, not {}", read(reply)))
        .collect();
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn options_that_look_like_letters_numbers_or_common_words_mislead_nothing() {
    let cases: &[(char, &str, &[&str])] = &[
        ('C', "C. Both A and B", &["red", "blue", "Both A and B"]),
        (
            'C',
            "The answer is both A and B.",
            &["red", "blue", "Both A and B"],
        ),
        ('F', "F. a drum", &[]),
        ('A', "A", &["B", "A", "O"]),
        ('B', "B. A", &["B", "A", "O"]),
        ('A', "Vitamin C", &["vitamin C", "iron", "salt"]),
        ('B', "3.5", &["3", "3.5", "35"]),
        ('C', "The answer is $35.", &["$3", "$3.5", "$35"]),
        ('B', "No.", &["yes", "no"]),
        ('-', "I have no idea.", &["yes", "no"]),
        ('A', "There is no doubt, so A.", &["yes", "no"]),
        (
            'B',
            "B. He does not like it.",
            &["He is ill.", "He does not like it."],
        ),
        ('B', "B. same", &["same", "same"]),
        ('B', "B. 北京", &["上海", "北京"]),
        ('I', "I think the answer is I.", &["x"; 10]),
        ('-', "I think so.", &["x"; 10]),
    ];
    for (meant, reply, options) in cases {
        assert_eq!(
            letter(stated_choice(reply, &owned(options))),
            *meant,
            "{reply}"
        );
    }
}

#[test]
fn a_text_that_was_cut_counts_only_if_it_opens_with_its_choice() {
    for (meant, reply) in [
        ('B', "B. a kite, since the wind was"),
        ('B', "The answer is B because the"),
        (
            '-',
            "Let us go through what the passage tells of her day. Perhaps the answer is A. But",
        ),
        ('-', "A. Hmm, no, the answer is C. Then again"),
        ('-', "Option A says that"),
    ] {
        assert_eq!(
            letter(opening_choice(reply, &owned(&TOYS))),
            meant,
            "{reply}"
        );
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_gives_an_option_or_none(
        reply in r"([A-Fa-c().,:*\n é北İ’-]|option |answer is | or |a kite|</think>){0,30}",
        options in proptest::collection::vec("[A-Ba é北.]{0,4}", 2..5),
    ) {
        assert!(stated_choice(&reply, &options).is_none_or(|option| option < options.len()));
    }
}
