//! A run's figures, which the report holds and `tripos figures` writes as files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::figure::Figure;
use super::selection::Selection;
use super::{curves, ranks, results, sweeps};
use crate::analysis::compare::{ArmResults, Conclusions, Ranking, Revision, Run};
use crate::base::files;
use crate::{Result, Status};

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
            ranks: Vec::new(),
            differences: results::differences(&findings.comparisons),
            accuracies: results::accuracies(selection, headline_sets),
            sweeps: sweeps::figures(run),
            training: [curves::loss(selection), curves::dev(selection, on)]
                .into_iter()
                .flatten()
                .collect(),
            mixes: curves::mixes(&selection.arms),
            weights: conclusions
                .ensemble
                .as_ref()
                .map(|ensemble| results::weights(ensemble, &selection.arms)),
            calibration: results::calibration(selection),
        };
        // A figure travels without the report's warning.
        let corrected = findings.corrections.as_ref().map(Revision::headline);
        for remark in unfinished(run).into_iter().chain(corrected) {
            figures
                .each()
                .for_each(|figure| figure.note += &format!(" {remark}"));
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
    pub svg: PathBuf,
    pub csv: PathBuf,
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
    write_files(figures, &run.title(), folder)
}

pub(crate) fn write_ranking_figures(ranking: &Ranking, folder: &Path) -> Result<Vec<FigureFiles>> {
    let figures = Figures {
        ranks: ranks::figures(ranking),
        ..Figures::default()
    };
    write_files(figures, ranks::TITLE, folder)
}

fn write_files(mut figures: Figures, title: &str, folder: &Path) -> Result<Vec<FigureFiles>> {
    let mut taken = HashSet::new();
    let write = |figure: &mut Figure| {
        let wanted = figure.file_name(title);
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        // Two names may differ only in signs that a file's name drops, or in a case that its disk ignores.
        let name = [wanted.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| taken.insert(name.to_lowercase()));
        let [svg, csv] = ["svg", "csv"].map(|extension| {
            folder.join(format!(
                "{}.{extension}",
                name.as_deref().unwrap_or_default()
            ))
        });
        files::write_whole(&svg, |file| file.write_all(figure.svg().as_bytes()))?;
        files::write_whole(&csv, |file| file.write_all(figure.points.csv().as_bytes()))?;
        Ok(FigureFiles {
            title: figure.title.clone(),
            svg,
            csv,
        })
    };
    figures.each().map(write).collect()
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
