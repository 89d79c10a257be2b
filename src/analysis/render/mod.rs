//! Results as text, LaTeX, figures and the report.

mod differences;
mod grid;
mod headline;
mod latex;
mod paper;
mod prompts;
mod ranking;
mod report;
mod review;
mod style;
mod table;
mod tables;
mod text_width;

pub(crate) use grid::Grid;
pub(crate) use report::{
    FigureFiles, is_report_of, write_figures, write_ranking_figures, write_ranking_report,
    write_report,
};
pub(crate) use style::{Style, TableKind, Uncertainty};
pub(crate) use table::{Format, Table, pooled_column};
