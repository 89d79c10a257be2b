//! Programs written against the Rust API of commit d818912, kept as they were. Never edit them to make them compile.

#[path = "../fixtures/released-d818912-plugin/attentive.rs"]
mod attentive;
#[path = "../fixtures/released-d818912-plugin/leitner.rs"]
mod leitner;
#[path = "../fixtures/released-d818912-plugin/surface.rs"]
#[expect(dead_code, clippy::type_complexity, reason = "it is compiled, and never run")]
mod surface;

use tripos::{Device, Machine, Registry, Spec, Status};

use crate::lab::Lab;

#[test]
fn the_released_plugin_still_trains() {
    let lab = Lab::new();
    let mut registry = Registry::builtin();
    registry.add_head::<attentive::Attentive>("attentive").add_curriculum::<leitner::Leitner>("leitner");
    let overrides = ["model.head=attentive", "curriculum=leitner", "train.epochs=2"].map(String::from);
    let spec = Spec::load(&registry, &lab.path("spec.toml"), &overrides).unwrap();
    let mut machine = Machine::default();
    (machine.runs, machine.device) = (lab.path("runs"), Some(Device::Cpu));
    let trial = tripos::run(&registry, &spec, &machine).unwrap().trials.remove(0);
    assert!(trial.status != Status::Failed && trial.steps == 20 && trial.questions_scored > 0, "{trial:?}");
}
