//! A run's figures, which the report holds and `tripos figures` writes as files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use super::figure::{CORRECTED, Figure, UNFINISHED};
use super::selection::Selection;
use super::{curves, ranks, results, sweeps};
use crate::analysis::compare::{ArmResults, Conclusions, Ranking, Run};
use crate::analysis::render::latex;
use crate::base::files;
use crate::base::warnings::Warnings;
use crate::store::Version;
use crate::{Result, Status};

/// What a page has room for, with a caption.
const MAX_HEIGHT_CM: f32 = 22.0;

#[derive(Default)]
pub(super) struct Figures {
    pub ranks: Vec<Figure>,
    pub differences: Option<Figure>,
    pub accuracies: Option<Figure>,
    pub sweeps: Vec<Figure>,
    pub training: Vec<Figure>,
    pub mixes: Vec<Figure>,
    pub weights: Option<Figure>,
    pub calibration: Option<Figure>,
}

impl Figures {
    pub fn new(run: &Run, conclusions: &Conclusions, selection: &Selection) -> Self {
        let on = &run.record.compare.on;
        let findings = &conclusions.findings;
        let headline_sets = findings
            .verdicts()
            .next()
            .filter(|_| on.is_empty())
            .map_or(on, |first| &first.sets);
        let mut figures = Self {
            differences: results::differences(&findings.comparisons),
            accuracies: results::accuracies(selection, headline_sets, &sweeps::chosen(run)),
            sweeps: sweeps::figures(run),
            calibration: results::calibration(selection),
            ..Self::default()
        };
        // The others show what happened in training, which no correction changes.
        if let Some(revision) = &findings.corrections {
            for figure in figures.each() {
                figure.qualify(CORRECTED, &revision.headline());
            }
        }
        figures.training.extend(curves::loss(selection));
        figures.training.extend(curves::dev(selection, on));
        figures.mixes = curves::mixes(&selection.arms);
        let ensemble = conclusions.ensemble.as_ref();
        figures.weights = ensemble.map(|ensemble| results::weights(ensemble, &selection.arms));
        if let Some(sentence) = unfinished(run) {
            for figure in figures.each() {
                figure.qualify(UNFINISHED, &sentence);
            }
        }
        figures
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Figure> {
        let Self {
            ranks,
            differences,
            accuracies,
            sweeps,
            training,
            mixes,
            weights,
            calibration,
        } = self;
        ranks
            .iter_mut()
            .chain(differences)
            .chain(accuracies)
            .chain(sweeps)
            .chain(training)
            .chain(mixes)
            .chain(weights)
            .chain(calibration)
    }
}

#[derive(Serialize)]
pub(crate) struct FigureFiles {
    pub title: String,
    pub caption: String,
    pub pdf: PathBuf,
    pub png: PathBuf,
    pub svg: PathBuf,
    pub csv: PathBuf,
    /// The caption, for LaTeX.
    pub tex: PathBuf,
    #[serde(skip)]
    illegible_lines: Vec<String>,
    #[serde(skip)]
    height_cm: f32,
}

impl FigureFiles {
    /// `stem` is their path without an extension.
    fn write(figure: &Figure, stem: &Path, version: Option<&Version>) -> Result<Self> {
        let [pdf, png, svg, csv, tex] = ["pdf", "png", "svg", "csv", "tex"]
            .map(|extension| stem.with_added_extension(extension));
        let print = figure.print();
        let caption = figure.caption();
        files::write_whole(&pdf, |file| print.write_pdf(file))?;
        files::write_whole(&png, |file| print.write_png(file))?;
        files::write_whole(&svg, |file| file.write_all(figure.svg().as_bytes()))?;
        files::write_whole(&csv, |file| file.write_all(figure.points.csv().as_bytes()))?;
        files::write_whole(&tex, |file| {
            version
                .iter()
                .try_for_each(|version| writeln!(file, "% From {version}."))?;
            writeln!(file, "\\caption{{{}}}", latex::escaped(&caption))
        })?;
        Ok(Self {
            title: figure.title.clone(),
            caption,
            pdf,
            png,
            svg,
            csv,
            tex,
            illegible_lines: print.illegible_lines(),
            height_cm: print.height_cm(),
        })
    }

    /// Of what would spoil it in a paper.
    pub fn warn(&self, warnings: &mut Warnings) {
        for line in &self.illegible_lines {
            let lead = "the PDF and PNG files show boxes for letters that no font here has; install one, or change the label";
            warnings.add_under(lead, format!("`{line}`"));
        }
        if self.height_cm > MAX_HEIGHT_CM {
            let lead =
                "some figures are taller than a page; shorten the labels, or draw part of the CSV";
            warnings.add_under(
                lead,
                format!("{} is {:.0} cm", self.pdf.display(), self.height_cm),
            );
        }
    }
}

pub(crate) fn write_figures(
    run: &Run,
    conclusions: &Conclusions,
    with_curves: bool,
    folder: &Path,
) -> Result<Vec<FigureFiles>> {
    let selection = Selection::new(run, &conclusions.findings, |_| ());
    let mut figures = Figures::new(run, conclusions, &selection);
    if !with_curves {
        figures.training.clear();
        figures.mixes.clear();
    }
    write_files(figures, Some(&run.version()), folder)
}

pub(crate) fn write_ranking_figures(ranking: &Ranking, folder: &Path) -> Result<Vec<FigureFiles>> {
    let figures = Figures {
        ranks: ranks::figures(ranking),
        ..Figures::default()
    };
    write_files(figures, None, folder)
}

/// A ranking has no version.
fn write_files(
    mut figures: Figures,
    version: Option<&Version>,
    folder: &Path,
) -> Result<Vec<FigureFiles>> {
    let title = version.map_or(ranks::TITLE, |version| &version.run);
    let mut taken = HashSet::new();
    let mut named = Vec::new();
    for figure in figures.each() {
        let wanted = figure.file_name(title);
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        // Two names may differ only in signs that a file's name drops, or in a case that its disk ignores.
        let mut names = [wanted.clone()].into_iter().chain(numbered);
        let name = names.find(|name| taken.insert(name.to_lowercase()));
        named.push((&*figure, folder.join(name.unwrap_or_default())));
    }
    named
        .par_iter()
        .map(|(figure, stem)| FigureFiles::write(figure, stem, version))
        .collect()
}

pub(super) fn unfinished(run: &Run) -> Option<String> {
    let trials = || run.recorded_arms().flat_map(ArmResults::all_trials);
    let ended = trials()
        .filter(|trial| trial.outcome.status != Status::Pending)
        .count();
    let all = trials().count();
    (ended < all).then(|| {
        format!("The run is not finished: {ended} of {all} trials have ended, so this may change.")
    })
}
