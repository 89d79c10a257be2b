//! A language model whose configuration ties its output matrix to its word table, and whose files part the two.

use std::collections::HashMap;

use super::Checkpoint;
use super::tensors::Tensors;
use crate::{Problem, Registry, Result};

pub(super) const OUTPUT: &str = "lm_head.weight";

impl Checkpoint {
    /// The word table's name, and its name in the files, if it is the output matrix too.
    pub(super) fn tied_table(&self) -> Option<(String, String)> {
        let name = self
            .transformer
            .is_tied()
            .then(|| self.transformer.word_table())?;
        let index = self.weights.iter().position(|weight| weight.name == name)?;
        Some((name, self.stored_names[index].clone()?))
    }

    /// As in Transformers, a stored output matrix counts unless it is a copy of the word table.
    pub(super) fn take_stored_output(
        &mut self,
        registry: &Registry,
        files: &impl Tensors,
    ) -> Result<()> {
        let Some((_, table)) = self.tied_table().filter(|_| files.form(OUTPUT).is_some()) else {
            return Ok(());
        };
        files.expect(OUTPUT, files.form(&table).map_or(&[], |(_, shape)| shape))?;
        if files
            .are_equal(&table, OUTPUT)
            .map_err(|cause| Problem::unreadable(files.path(), cause))?
        {
            return Ok(());
        }
        self.untie(registry, OUTPUT)
    }

    /// Gives it an output matrix of its own, which starts as this tensor of its files.
    pub(super) fn untie(&mut self, registry: &Registry, stored_output: &str) -> Result<()> {
        let names = self.weights.iter().map(|weight| weight.name.clone());
        let mut stored: HashMap<_, _> = names.zip(std::mem::take(&mut self.stored_names)).collect();
        stored.insert(OUTPUT.to_owned(), Some(stored_output.to_owned()));
        self.config
            .insert("tie_word_embeddings".into(), false.into());
        self.transformer = super::describe(registry, &self.config)?;
        self.weights = self.transformer.weights();
        self.stored_names = self
            .weights
            .iter()
            .map(|weight| stored.remove(&weight.name)?)
            .collect();
        Ok(())
    }
}
