//! Reads a tree of settings in passes, so that every problem is reported at once.

mod blame;
mod deserializer;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;

use serde::de::DeserializeOwned;

use crate::base::error::Problems;
use crate::component::node::{Node, Value};
use crate::component::shape::Shape;
use crate::component::uses::{Use, Uses};
use crate::{Registry, Result};

/// Reads settings, and gathers the components that they name.
pub(crate) struct SettingsReader<'a> {
    registry: &'a Registry,
    pub uses: Uses,
}

/// One try at one tree.
struct Pass<'a> {
    registry: &'a Registry,
    /// serde stops at its first error, so each pass goes without the keys that earlier ones found wrong.
    wrong_keys: &'a HashSet<String>,
    uses: RefCell<Vec<Use>>,
}

impl<'a> SettingsReader<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self {
            registry,
            uses: Uses::default(),
        }
    }

    /// Reads the node found at `key`, or returns all of its problems.
    pub fn read<T: DeserializeOwned>(&mut self, node: &Node, key: &str) -> Result<T> {
        self.read_beside(node, key, &[])
    }

    /// Reads one table as two types. The first takes its `keys`, and the second all others.
    pub fn read_flattened<A: DeserializeOwned, B: DeserializeOwned>(
        &mut self,
        node: &Node,
        key: &str,
        keys: &[&str],
    ) -> Result<(A, B)> {
        let mut rest = node.clone();
        let taken = keys
            .iter()
            .filter_map(|&key| Some((key.to_owned(), rest.remove(key)?)));
        let taken = Node::new(Value::Table(taken.collect()), &node.origin);
        let mut problems = Problems::default();
        let second = problems.keep(self.read_beside(&rest, key, keys));
        problems
            .keep(self.read(&taken, key))
            .zip(second)
            .ok_or_else(|| problems.take())
    }

    /// `siblings` are keys that were taken out of the table.
    fn read_beside<T: DeserializeOwned>(
        &mut self,
        node: &Node,
        key: &str,
        siblings: &[&str],
    ) -> Result<T> {
        let mut problems = Problems::default();
        let mut wrong_keys = HashSet::new();
        loop {
            let pass = Pass {
                registry: self.registry,
                wrong_keys: &wrong_keys,
                uses: RefCell::default(),
            };
            let reader = NodeDeserializer {
                pass: &pass,
                node,
                key: key.to_owned(),
                siblings,
                shape: Shape::UNKNOWN,
                kind: None,
            };
            let found = match T::deserialize(reader.clone()) {
                Ok(value) => {
                    self.uses.0.extend(pass.uses.take());
                    return problems.check().map(|()| value);
                }
                Err(error) => reader.place(error),
            };
            let mut can_go_on = true;
            for (at, problem) in found {
                problem
                    .into_iter()
                    .for_each(|problem| problems.push(problem));
                can_go_on &= at != key && wrong_keys.insert(at);
            }
            if !can_go_on {
                return Err(problems.take());
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct NodeDeserializer<'a> {
    pass: &'a Pass<'a>,
    node: &'a Node,
    key: String,
    siblings: &'a [&'a str],
    shape: Shape<'a>,
    /// Of the component whose settings these are.
    kind: Option<&'a str>,
}

impl<'a> NodeDeserializer<'a> {
    fn child(&self, key: impl fmt::Display, node: &'a Node) -> Self {
        let shape = self.shape.child(&key.to_string());
        Self {
            pass: self.pass,
            node,
            key: self.below(key),
            siblings: &[],
            shape,
            kind: None,
        }
    }

    fn below(&self, key: impl fmt::Display) -> String {
        if self.key.is_empty() {
            key.to_string()
        } else {
            format!("{}.{key}", self.key)
        }
    }

    fn is_skipped(&self, key: &str) -> bool {
        self.pass.wrong_keys.contains(key)
    }
}
