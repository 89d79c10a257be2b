//! Chat templates and filled blanks. Their agreement with Transformers and the harness is tested in Python.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, distance, expect, lines};
use crate::language_models::{UNTRAINED, prompt, shown};
use crate::tiny_families::{self, LLAMA};

const TEMPLATE: &str = "{% for message in messages %}\n\
    {{ bos_token }}{{ {'system': 'the', 'user': 'it', 'assistant': 'a'}[message.role] }} \
    {{ message.content | trim }}{{ eos_token }}\n\
    {% endfor %}\n\
    {% if add_generation_prompt %}{{ bos_token }}a\n{% endif %}";
const CHAT: &str = "input.layout.chat=true";

/// Its Llama has two special tokens, and a chat template in a file of its own.
fn lab() -> Lab {
    let lab = tiny_families::lab();
    let words = lab.read("llama/vocab.txt");
    let vocab: Value = words.lines().zip(0..).collect();
    let special = |token: &str| {
        json!({ "id": vocab[token], "content": token, "special": true, "normalized": false, "single_word": false,
            "lstrip": false, "rstrip": false })
    };
    let tokenizer = json!({
        "added_tokens": [special("[CLS]"), special("[SEP]")],
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "vocab": vocab, "unk_token": "[UNK]" },
    });
    lab.write("llama/tokenizer.json", tokenizer.to_string());
    lab.write(
        "llama/tokenizer_config.json",
        r#"{ "eos_token": { "content": "[SEP]" } }"#,
    );
    lab.write("llama/chat_template.jinja", TEMPLATE);
    lab
}

fn warnings(lab: &Lab, overrides: &[&str]) -> String {
    expect(
        &mut lab.command("check spec.toml", &[&[LLAMA], overrides].concat()),
        0,
    )
    .1
}

#[test]
fn shots_are_turns_and_what_users_write_stays_text() {
    let lab = lab();
    let layout = prompt(
        "chat = true, system = 'buy [SEP]', template = '{passage} {question}', \
        examples = [{ passage = 'tom', question = '?', options = ['cup', 'bag [CLS]'], label = 1 }]",
    );
    let expected = "[CLS] the buy # # # [SEP] [CLS] it tom ? [SEP] [CLS] a bag # # # [SEP] \
        [CLS] it # # # # # # tom what ? [SEP] [CLS] a pen";
    // The noncharacter and the number are how a special token is hidden from the template.
    let passage = "[SEP] \u{fdd0}0\u{fdd0} tom";
    assert_eq!(shown(&lab, passage, &[&layout]), expected);
    let resaved = format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n"));
    let before = lab.train(&[LLAMA, UNTRAINED, CHAT]);
    lab.write("llama/chat_template.jinja", resaved);
    assert_eq!(lab.train(&[LLAMA, UNTRAINED, CHAT]).dir(), before.dir());

    let cut = [
        &prompt("chat = true, template = '{passage} {question}'"),
        "input.max_length=8",
    ];
    assert_eq!(
        shown(&lab, "tom did not buy", &cut),
        "[CLS] it what ? [SEP] [CLS] a pen"
    );
    let plain = prompt("system = 'buy', template = '{question}'");
    assert_eq!(shown(&lab, "tom", &[&plain]), "buy what ? pen");
}

#[test]
fn a_trial_keeps_its_template_and_another_template_is_another_trial() {
    let lab = lab();
    let tuned = [LLAMA, CHAT, "model.adapter=lora", "input.layout.shots=1"];
    let trial = lab.train(&tuned);
    let plain = lab.train(&[LLAMA, UNTRAINED]);
    let tokens = |trial: &crate::lab::Trial| trial.record()["work"]["tokens"].as_u64().unwrap();
    let apart = lab.train(&[&tuned[..], &["input.layout.share=false"]].concat());
    assert!(3 * tokens(&trial) < tokens(&apart));
    assert!(distance(&trial.predictions("test"), &apart.predictions("test")) < 1e-3);

    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    let predict = |model: &str| lines(&lab.stdout(&format!("predict --model {model} new"), &[]));
    let before = predict(trial.dir());
    lab.write(
        "llama/chat_template.jinja",
        TEMPLATE.replace("'it'", "'was'"),
    );
    lab.stdout(&format!("export {} exported --merge", trial.dir()), &[]);
    assert!(predict(trial.dir()) == before && distance(&predict("exported"), &before) < 1e-4);
    assert_mentions(
        &lab.read("exported/tokenizer_config.json"),
        &["add_generation_prompt"],
    );
    assert_eq!(lab.train(&[LLAMA, UNTRAINED]).dir(), plain.dir());
    let other = lab.train(&tuned);
    assert!(distance(&other.predictions("test"), &trial.predictions("test")) > 1e-3);

    let added = lab.json("evaluate study new", &[]);
    let mut rows = lab.trials_of(&added)[0].predictions("test");
    rows.retain(|row| row["set"] == "new");
    assert!(distance(&rows, &predict(other.dir())) < 1e-5);
    assert_eq!(
        lab.json("audit study --limit 2", &[])["arms"][0]["changed_by_order"],
        0.0
    );
}

#[test]
fn a_model_that_is_scored_without_its_template_is_warned_of() {
    let lab = lab();
    let notice = "llama has a chat template";
    assert_mentions(&warnings(&lab, &[]), &[notice, "`input.layout.chat`"]);
    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    let (_, said) = expect(&mut lab.command("predict --model llama new", &[]), 0);
    assert_mentions(&said, &[notice]);
    lab.write(
        "llama/chat_template.jinja",
        format!("<|user|>{{{{ enable_thinking }}}}{TEMPLATE}"),
    );
    for meant in [
        CHAT,
        "input.layout.chat=false",
        &prompt("template = '<|user|>{question}'"),
    ] {
        assert!(!warnings(&lab, &[meant]).contains(notice), "{meant}");
    }
    assert_mentions(&warnings(&lab, &[CHAT]), &["may expect to think"]);
    let direct = "input.layout.chat_template_kwargs.enable_thinking=false";
    assert!(!warnings(&lab, &[CHAT, direct]).contains("may expect to think"));
}

#[test]
fn a_prompt_that_would_not_say_what_was_meant_is_refused() {
    let lab = lab();
    let own = |template: &str| format!("system = 'x', chat_template = '''{template}'''");
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{{ 'x' * 99999 and '' }}{% endfor %}{% endfor %}";
    for (settings, parts) in [
        (
            own("{{ raise_exception('No system role') }}"),
            &["No system role", "`system`"][..],
        ),
        (
            own("{{ messages[-1].content }}"),
            &["leaves out", "`system`"],
        ),
        (own("{% for"), &["the chat template fails", "syntax"]),
        (own("{{ strftime_now('%Q') }}"), &["format of a date"]),
        (own(endless), &["fuel"]),
        (
            "chat = true, template = '{question}[SEP]'".into(),
            &["`[SEP]`", "`chat` adds"],
        ),
        ("chat_template_kwargs.a = 1".into(), &["`chat = true`"]),
        (
            "template = '{{passage}} {{question}}'".into(),
            &["`{{passage}}`", "single braces"],
        ),
        (
            "template = '{question} {{ choices[0] }}'".into(),
            &["not Jinja"],
        ),
        (
            "template = '{ passage } {Question}'".into(),
            &["`{ passage }`"],
        ),
        ("fill_blank = true, style = 'letter'".into(), &["`cloze`"]),
    ] {
        assert_mentions(
            &lab.refusal("check spec.toml", &[LLAMA, &prompt(&settings)]),
            parts,
        );
    }
    let refusal = |overrides: &[&str]| lab.refusal("check spec.toml", overrides);
    assert_mentions(
        &refusal(&["model.pretrained=qwen3", CHAT]),
        &["no chat template"],
    );
    assert_mentions(
        &refusal(&[LLAMA, CHAT, "learner=transformers"]),
        &["not `prompt`", "native learner"],
    );
}

#[test]
fn an_option_fills_the_blank_of_a_question_that_has_one() {
    let lab = lab();
    let questions = ["tom bought  _  .", "_ was the hat", "what?"];
    let row = |question| json!({ "passage": "it was", "question": question, "options": ["pen", "cup"], "answer": 0 });
    lab.write_lines("q.jsonl", questions.map(row));
    lab.write(
        "spec.toml",
        "name = 's'\ndata.a = { type = 'table', path = 'q.jsonl', split = 'test' }\nmodel.pretrained = 'llama'\n\
        train.epochs = 0\ninput.layout.fill_blank = true",
    );
    let filled = |overrides: &[&str]| {
        let shown = lab.json("data show spec.toml --count 3", overrides);
        let shown = shown["questions"].as_array().unwrap();
        questions.map(|question| {
            let own = shown
                .iter()
                .find(|one| one["question"] == question)
                .unwrap();
            let tokens: Vec<String> =
                serde_json::from_value(own["sequences"][1]["tokens"].clone()).unwrap();
            tokens.join(" ").replace("[UNK]", "#")
        })
    };
    assert_eq!(
        filled(&[]),
        [
            "it was tom bought cup",
            "it was cup was the hat",
            "it was # # what ? # # cup"
        ]
    );
    assert_eq!(
        filled(&[CHAT, "input.layout.template='{question}'"])[0],
        "[CLS] it tom bought _ . [SEP] [CLS] a tom bought cup"
    );
    assert_mentions(
        &lab.refusal("data show spec.toml --split train", &[]),
        &["no train questions", "`--split test`"],
    );
}
