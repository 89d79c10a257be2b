//! What a chart holds: marks on two axes.

use super::axis::Axis;
use super::style::Style;

pub(super) type Coord = (f64, f64);

pub(super) enum Mark {
    Line(Vec<Coord>),
    /// An interval.
    Bar([Coord; 2]),
    /// A thin dashed line.
    Guide([Coord; 2]),
    Dot(Coord),
    Area(Vec<Coord>),
    /// For a value that is off the x axis: its number and an arrow, at that edge.
    Beyond(Coord),
}

pub(super) enum YAxis {
    Scale(Axis),
    /// Row `i` spans `i - 0.5..i + 0.5`, from the top, and has room for `lanes` dots above each other.
    Rows {
        names: Vec<String>,
        lanes: usize,
    },
}

impl YAxis {
    pub fn rows(names: impl IntoIterator<Item = String>) -> Self {
        Self::Rows {
            names: names.into_iter().collect(),
            lanes: 1,
        }
    }
}

pub(super) struct Chart {
    pub x: Axis,
    pub y: YAxis,
    pub marks: Vec<(Style, Mark)>,
    pub legend: Vec<(Style, String)>,
    /// Bands above the plot: the steps that bound some stages, and the series that have those.
    pub stages: Vec<(Vec<usize>, Vec<Style>)>,
    /// A few words for each reason why it may not be the final one.
    pub stamps: Vec<String>,
}

impl Chart {
    pub fn new(x: Axis, y: YAxis, marks: Vec<(Style, Mark)>) -> Self {
        Self {
            x,
            y,
            marks,
            legend: Vec::new(),
            stages: Vec::new(),
            stamps: Vec::new(),
        }
    }

    /// Of these entries, it takes those that some mark has.
    pub fn with_legend<S: ToString>(
        mut self,
        entries: impl IntoIterator<Item = (Style, S)>,
    ) -> Self {
        for (style, name) in entries {
            if self.marks.iter().any(|(own, _)| *own == style) {
                self.legend.push((style, name.to_string()));
            }
        }
        self
    }
}

/// The corners, from two opposite ones.
pub(super) fn rectangle((left, top): Coord, (right, bottom): Coord) -> Vec<Coord> {
    vec![(left, top), (right, top), (right, bottom), (left, bottom)]
}

/// The steps of a stage, from those that bound it.
pub(super) fn stage_steps(edges: &[usize]) -> String {
    format!("{}–{}", edges[0] + 1, edges[1])
}
