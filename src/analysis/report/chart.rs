//! Marks on two axes, as an SVG that stands alone: it holds its own legend and needs no style file.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
    RGBColor(180, 170, 40),
];
pub(super) const COLOURS: usize = PALETTE.len();
pub(super) const GREY: RGBColor = RGBColor(130, 130, 130);

const WIDTH: u32 = 540;
const FONT: (&str, f64) = ("Helvetica, Arial, sans-serif", 16.0);
/// A generous guess, since no font is at hand to measure.
const LETTER_WIDTH: u32 = 7;
const LINE_HEIGHT: u32 = 20;
const LONGEST_LABEL: usize = 64;

pub(super) fn colour(index: usize) -> RGBColor {
    PALETTE[index % COLOURS]
}

pub(super) type Place = (f64, f64);

pub(super) enum Mark {
    Line(Vec<Place>),
    Dashes(Vec<Place>),
    Dot(Place),
    Area(Vec<Place>),
}

#[derive(Clone)]
pub(super) struct Axis {
    title: String,
    pub range: Range<f64>,
    ticks: Vec<(f64, String)>,
    is_named: bool,
}

impl Axis {
    /// Just wide enough for the values.
    pub fn around(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) =
            values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let margin = if high - low > 1e-9 { 0.05 * (high - low) } else { 1.0 };
        Self::between(title, low - margin..high + margin)
    }

    pub fn between(title: &str, range: Range<f64>) -> Self {
        let points = RangedCoordf64::from(range.clone()).key_points(7);
        let step = points.get(1).map_or(1.0, |second| second - points[0]);
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        // Rounded first, so that a tick at zero is never "-0".
        let label = |point: f64| format!("{:.decimals$}", (point / step).round() * step + 0.0);
        Self {
            title: title.to_owned(),
            range,
            ticks: points.into_iter().map(|point| (point, label(point))).collect(),
            is_named: false,
        }
    }

    /// For values that are given as their decimal logarithms.
    pub fn logarithmic(title: &str, logarithms: impl IntoIterator<Item = f64>) -> Self {
        let axis = Self::around(title, logarithms);
        let firsts: &[f64] = if axis.range.end - axis.range.start > 2.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let powers = axis.range.start.floor() as i32..=axis.range.end.ceil() as i32;
        let ticks = powers.flat_map(|power| {
            firsts.iter().map(move |first| (first.log10() + f64::from(power), format!("{first}e{power}")))
        });
        Self { ticks: ticks.filter(|(place, _)| axis.range.contains(place)).collect(), ..axis }
    }

    /// Name `i` stands at `i`.
    pub fn named(title: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> =
            names.into_iter().enumerate().map(|(index, name)| (index as f64, shortened(&name))).collect();
        Self { title: title.to_owned(), range: -0.5..ticks.len().max(1) as f64 - 0.5, ticks, is_named: true }
    }

    /// For a vertical axis that is read from the top.
    pub fn downwards(self) -> Self {
        Self { range: self.range.end..self.range.start, ..self }
    }

    fn label(&self, place: f64) -> String {
        self.ticks.iter().find(|(tick, _)| *tick == place).map(|(_, label)| label.clone()).unwrap_or_default()
    }

    pub fn label_width(&self) -> u32 {
        self.ticks.iter().map(|(_, label)| width_of(label)).max().unwrap_or(0)
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + ((value - self.range.start) / (self.range.end - self.range.start) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|(place, _)| *place).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

pub(super) struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<(RGBColor, Mark)>,
    pub legend: Vec<(RGBColor, String)>,
}

impl Chart {
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        svg
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let labels = self.y.label_width() + if self.y.is_named { 12 } else { 40 };
        let width = WIDTH.max(labels + 340).max(if self.x.is_named {
            labels + (self.x.label_width() + 10) * self.x.ticks.len() as u32
        } else {
            0
        });
        let height = if self.y.is_named { 64 + 28 * self.y.ticks.len() as u32 } else { 310 };
        let legend = self.legend_places(width);
        let legend_height = legend.last().map_or(0, |&(_, row)| (row + 1) * LINE_HEIGHT + 4);
        let root = SVGBackend::with_string(svg, (width, height + legend_height)).into_drawing_area();
        root.fill(&WHITE)?;
        let (above, below) = root.split_vertically(height);

        let mut builder = ChartBuilder::on(&above);
        builder.margin(8).margin_right(20).x_label_area_size(44).y_label_area_size(labels);
        let mut chart = builder.build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let (x_label, y_label) = (|&place: &f64| self.x.label(place), |&place: &f64| self.y.label(place));
        let mut mesh = chart.configure_mesh();
        mesh.label_style(FONT)
            .x_desc(shortened(&self.x.title))
            .y_desc(&self.y.title)
            .x_label_formatter(&x_label)
            .y_label_formatter(&y_label);
        mesh.bold_line_style(RGBColor(232, 232, 232)).light_line_style(TRANSPARENT).axis_style(RGBColor(70, 70, 70));
        if self.y.is_named { mesh.disable_y_mesh() } else { mesh.disable_x_mesh() }.draw()?;
        // Straight onto the plotting area: a series would clamp its points to a range, which may run downwards.
        let area = chart.plotting_area();
        for (colour, mark) in &self.marks {
            match mark {
                Mark::Line(places) => area.draw(&PathElement::new(places.clone(), colour.stroke_width(2)))?,
                Mark::Dashes(places) => {
                    area.draw(&plotters::element::DashedPathElement::new(places.clone(), 4, 4, colour.stroke_width(1)))?
                }
                Mark::Dot(place) => area.draw(&Circle::new(*place, 4, colour.filled()))?,
                Mark::Area(places) => area.draw(&Polygon::new(places.clone(), colour.filled()))?,
            }
        }
        let text = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
        for ((colour, label), (left, row)) in self.legend.iter().zip(legend) {
            let (left, middle) = (left as i32, (row * LINE_HEIGHT + LINE_HEIGHT / 2) as i32);
            below.draw(&Rectangle::new([(left, middle - 5), (left + 10, middle + 5)], colour.filled()))?;
            below.draw(&Text::new(shortened(label), (left + 16, middle), &text))?;
        }
        Ok(root.present()?)
    }

    /// Each entry's left edge and row.
    fn legend_places(&self, width: u32) -> Vec<(u32, u32)> {
        const LEFT: u32 = 62;
        let (mut left, mut row) = (LEFT, 0);
        let place = |(_, label): &(_, String)| {
            let needed = 16 + width_of(&shortened(label));
            if left > LEFT && left + needed > width {
                (left, row) = (LEFT, row + 1);
            }
            let place = (left, row);
            left += needed + 14;
            place
        };
        self.legend.iter().map(place).collect()
    }
}

fn width_of(label: &str) -> u32 {
    label.chars().map(|letter| if letter.len_utf8() > 2 { 2 * LETTER_WIDTH } else { LETTER_WIDTH }).sum()
}

/// Cuts the middle, since the names of a sweep's arms differ at both ends.
fn shortened(label: &str) -> String {
    let letters: Vec<_> = label.chars().collect();
    if letters.len() <= LONGEST_LABEL {
        return label.to_owned();
    }
    let half = LONGEST_LABEL / 2 - 1;
    letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect()
}
