//! Learners that only answer.

use serde_json::Value;

use crate::lab::{Lab, expect, lines};

const SPEC: &str = "
name = 'study'
seeds = [1]
data.g = { type = 'generated', train = 0, dev = 0, test = 100 }
learner = { type = 'command', script = 'asker.py' }
";

/// It notes each question, skips every tenth, and fails at the 90th while the file `broken` is there.
const ASKER: &str = "
from pathlib import Path
from tripos_learner import Learner, serve

class Asker(Learner):
    def probabilities(self, questions):
        return [self.answer(question) for question in questions]

    def answer(self, question):
        assert not (question.id == 'test89:0' and Path('broken').exists())
        print(question.id, file=open('asked', 'a'))
        return None if question.id.endswith('0:0') or not question.passage else [float(f'the {option}.' in question.passage) for option in question.options]

serve(Asker)
";

#[test]
fn what_a_script_has_answered_outlasts_its_failure_and_no_answer_is_wrong() {
    let lab = Lab::with_spec(SPEC);
    lab.write("asker.py", ASKER);
    lab.write("broken", "");
    expect(&mut lab.command("run spec.toml", &[]), 1);
    assert_eq!(lab.read("asked").lines().count(), 89);

    std::fs::remove_file(lab.path("broken")).unwrap();
    let trial = lab.train(&[]);
    assert_eq!(lab.read("asked").lines().count(), 100);
    assert_eq!(trial.test_accuracy("g"), 0.9);
    assert_eq!(trial.predictions("test")[10]["prediction"], Value::Null);
    assert!(!trial.folder.join("answers.log").exists());

    lab.write(
        "new.csv",
        "id,passage,question,A,B,answer\nq,ann got the hat.,what?,pen,hat,B",
    );
    assert_eq!(
        lines(&lab.stdout("predict --model study:default new.csv", &[]))[0]["prediction"],
        1
    );
    assert_eq!(
        lab.json("evaluate study new.csv", &[])["trials"][0]["test"]["sets"]["g"],
        0.9
    );
    assert_eq!(
        lab.json("audit study --limit 20", &[])
            .to_string()
            .matches("\"changed_by_order\":0.0")
            .count(),
        1
    );
}
