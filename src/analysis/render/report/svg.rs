//! Lays a chart out as an SVG that needs no style file. All lengths are in its pixels.

use super::chart::{Chart, Coord, Mark, YAxis, rectangle, stage_steps};
use super::style::{Colour, FAINT, INK, PAPER, RULE, Style};
use crate::analysis::render::text_width::{text_width, wrap};
use crate::base::terminal::on_one_line;

const FONT_SIZE: f64 = 14.0;
const LINE_HEIGHT: f64 = 16.0;
/// How much wider than `text_width` a browser's font may be.
const WIDE_FONT: f64 = 1.1;
const MAX_NAME_LINES: usize = 10;
const GAP: f64 = 6.0;
/// Room for half a ring, or half a label, at the plot's edge.
const OVERHANG: f64 = 14.0;
/// The height of a plot with two scales, as a share of the chart's width.
const ASPECT: f64 = 0.56;
const LANE_HEIGHT: f64 = 10.0;
/// Lanes are squeezed where they would make a plot taller than this.
const MAX_LANES_HEIGHT: f64 = 700.0;
const SWATCH_WIDTH: f64 = 28.0;

/// `title` stands above the chart, and `note` below.
pub(super) fn draw(chart: &Chart, width: f64, title: &str, note: &str) -> String {
    let mut canvas = Canvas {
        width,
        ..Canvas::default()
    };
    canvas.paragraph(title, INK, r#" font-weight="bold""#);
    canvas.plot(chart);
    canvas.legend(chart);
    canvas.paragraph(note, FAINT, "");

    // These rules hold only within a page's <figure>, so a file stays black on white.
    let mut rules = String::new();
    for (name, colour) in [
        ("ink", INK),
        ("faint", FAINT),
        ("rule", RULE),
        ("paper", PAPER),
    ] {
        for paint in ["fill", "stroke"] {
            rules += &format!(r#"figure [{paint}="{colour}"]{{{paint}:var(--{name},{colour})}}"#);
        }
    }
    let height = canvas.bottom.ceil();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}" stroke-linejoin="round">
<style>{rules}</style>
<rect width="{width}" height="{height}" fill="{PAPER}"/>
{}</svg>
"#,
        canvas.elements
    )
}

/// It grows downwards.
#[derive(Default)]
struct Canvas {
    elements: String,
    width: f64,
    bottom: f64,
}

/// Where a chart's plot lies.
struct Frame<'a> {
    chart: &'a Chart,
    left: f64,
    right: f64,
    /// From the top: the two of a scale, or those around each row.
    edges: Vec<f64>,
}

impl Frame<'_> {
    fn x(&self, value: f64) -> f64 {
        self.left + self.chart.x.share(value).clamp(0.0, 1.0) * (self.right - self.left)
    }

    fn y(&self, value: f64) -> f64 {
        let from_top = match &self.chart.y {
            YAxis::Scale(axis) => 1.0 - axis.share(value).clamp(0.0, 1.0),
            YAxis::Rows { .. } => value + 0.5,
        };
        let row = (from_top as usize).min(self.edges.len() - 2);
        self.edges[row] + (from_top - row as f64) * (self.edges[row + 1] - self.edges[row])
    }

    fn pixels(&self, places: &[Coord]) -> Vec<Coord> {
        let finite = places
            .iter()
            .filter(|(x, y)| x.is_finite() && y.is_finite());
        finite.map(|&(x, y)| (self.x(x), self.y(y))).collect()
    }
}

impl Canvas {
    fn plot(&mut self, chart: &Chart) {
        let bands_top = self.bottom + 2.0;
        let top = self.bottom + GAP + 2.0 + chart.stages.len() as f64 * (LINE_HEIGHT + 2.0);
        let frame = self.y_axis(chart, top);
        let Frame { left, right, .. } = frame;
        let bottom = frame.edges[frame.edges.len() - 1];

        for (place, label) in chart.x.spaced_ticks((right - left) / FONT_SIZE) {
            let x = frame.x(*place);
            if matches!(chart.y, YAxis::Rows { .. }) {
                self.line(&[(x, top), (x, bottom)], RULE, 1.0, "none");
            }
            self.line(&[(x, bottom), (x, bottom + 4.0)], INK, 1.0, "none");
            self.centred(label, (x, bottom + 14.0));
        }
        self.line(&[(left, bottom), (right, bottom)], INK, 1.0, "none");
        self.bottom = bottom + LINE_HEIGHT + GAP + 2.0;
        for line in lines(&chart.x.title, self.width / WIDE_FONT) {
            self.centred(
                &line,
                ((left + right) / 2.0, self.bottom + LINE_HEIGHT / 2.0),
            );
            self.bottom += LINE_HEIGHT;
        }
        self.bottom += GAP;

        // No line may hide a dot.
        let is_dot = |(_, mark): &&(Style, Mark)| matches!(mark, Mark::Dot(_));
        let (dots, others): (Vec<_>, Vec<_>) = chart.marks.iter().partition(is_dot);
        for (style, mark) in others.into_iter().chain(dots) {
            self.mark(&frame, *style, mark);
        }
        self.stages(&frame, bands_top);
    }

    /// Its labels decide how much room the plot has.
    fn y_axis<'a>(&mut self, chart: &'a Chart, top: f64) -> Frame<'a> {
        let right = self.width - OVERHANG;
        let mut frame = Frame {
            chart,
            left: 0.0,
            right,
            edges: vec![top],
        };
        match &chart.y {
            YAxis::Scale(axis) => {
                let labels = axis.ticks.iter().map(|(_, label)| label);
                let left = LINE_HEIGHT + widest(labels) + 2.0 * GAP;
                let bottom = top + ASPECT * self.width;
                frame.left = left;
                frame.edges.push(bottom);
                for (place, label) in &axis.ticks {
                    let y = frame.y(*place);
                    self.line(&[(left, y), (right, y)], RULE, 1.0, "none");
                    self.text(label, (left - GAP, y), INK, r#" text-anchor="end""#);
                }
                self.line(&[(left, top), (left, bottom)], INK, 1.0, "none");
                let middle = (-(top + bottom) / 2.0, LINE_HEIGHT / 2.0);
                let upright = r#" text-anchor="middle" transform="rotate(-90)""#;
                self.text(&axis.title, middle, INK, upright);
            }
            YAxis::Rows { names, lanes } => {
                let names =
                    Vec::from_iter(names.iter().map(|name| name_lines(name, self.width / 2.0)));
                let lanes_height =
                    (*lanes as f64 * LANE_HEIGHT).min(MAX_LANES_HEIGHT / names.len() as f64);
                frame.left = widest(names.iter().flatten()) + OVERHANG;
                let mut edge = top;
                for name in &names {
                    let name_height = name.len().max(1) as f64 * LINE_HEIGHT;
                    let height = name_height.max(lanes_height) + GAP;
                    self.line(&[(0.0, edge), (right, edge)], RULE, 1.0, "none");
                    self.block(name, (1.0, edge + (height - name_height) / 2.0), INK, "");
                    edge += height;
                    frame.edges.push(edge);
                }
            }
        }
        frame
    }

    fn mark(&mut self, frame: &Frame<'_>, style: Style, mark: &Mark) {
        let Style { colour, dashes, .. } = style;
        match mark {
            Mark::Line(places) => self.line(&frame.pixels(places), colour, 1.6, dashes),
            Mark::Bar(ends) => self.line(&frame.pixels(ends), colour, 1.6, "none"),
            Mark::Guide(ends) => self.line(&frame.pixels(ends), colour, 1.0, "4 3"),
            Mark::Area(places) => self.area(&frame.pixels(places), colour),
            Mark::Dot(place) => {
                for centre in frame.pixels(&[*place]) {
                    self.dot(centre, style);
                }
            }
            &Mark::Beyond((x, y)) => {
                let (text, anchor) = match x < frame.chart.x.range.start {
                    true => (format!("← {x:.1}"), ""),
                    false => (format!("{x:.1} →"), r#" text-anchor="end""#),
                };
                self.text(&text, (frame.x(x), frame.y(y)), FAINT, anchor);
            }
        }
    }

    fn stages(&mut self, frame: &Frame<'_>, mut top: f64) {
        /// As many as fit beside a band.
        const MAX_MARKERS: usize = 4;
        for (edges, styles) in &frame.chart.stages {
            let middle = top + LINE_HEIGHT / 2.0;
            for stage in edges.windows(2) {
                let left = frame.x(stage[0] as f64);
                let right = frame.x(stage[1] as f64);
                self.area(
                    &rectangle((left + 1.0, top), (right - 1.0, top + LINE_HEIGHT)),
                    RULE,
                );
                let steps = stage_steps(stage);
                let labels = [format!("steps {steps}"), steps];
                if let Some(label) = labels.iter().find(|label| width(label) < right - left) {
                    self.centred(label, ((left + right) / 2.0, middle));
                }
            }
            let colour = match styles[..] {
                [only] => only.colour,
                _ => Style::GREY.colour,
            };
            for &end in &edges[1..edges.len() - 1] {
                let x = frame.x(end as f64);
                self.line(
                    &[(x, frame.edges[0]), (x, frame.edges[1])],
                    colour,
                    1.0,
                    "4 3",
                );
            }
            if styles.len() <= MAX_MARKERS {
                for (index, &style) in styles.iter().rev().enumerate() {
                    self.dot((frame.left - 8.0 - 11.0 * index as f64, middle), style);
                }
            }
            top += LINE_HEIGHT + 2.0;
        }
    }

    fn legend(&mut self, chart: &Chart) {
        let mut left = self.width;
        let mut top = self.bottom;
        for (style, name) in &chart.legend {
            let needed = SWATCH_WIDTH + GAP + width(name);
            if left + needed > self.width {
                left = 0.0;
                top = self.bottom;
            }
            let middle = top + LINE_HEIGHT / 2.0;
            let right = left + SWATCH_WIDTH;
            let mut marks = chart.marks.iter().filter(|(own, _)| own == style);
            if marks.clone().any(|(_, mark)| matches!(mark, Mark::Line(_))) {
                self.line(
                    &[(left, middle), (right, middle)],
                    style.colour,
                    1.6,
                    style.dashes,
                );
            }
            if marks.any(|(_, mark)| matches!(mark, Mark::Area(_))) {
                self.area(
                    &rectangle((left + GAP, middle - GAP), (right, middle + GAP)),
                    style.colour,
                );
            } else {
                self.dot(((left + right) / 2.0, middle), *style);
            }
            let name = name_lines(name, self.width - SWATCH_WIDTH - GAP);
            self.block(&name, (right + GAP, top), INK, "");
            self.bottom = top + name.len().max(1) as f64 * LINE_HEIGHT + 2.0;
            left += needed + GAP;
        }
    }

    fn paragraph(&mut self, text: &str, colour: Colour, attributes: &str) {
        // Bold letters are wider than `text_width` allows for.
        let share = if attributes.is_empty() {
            1.0 / WIDE_FONT
        } else {
            0.85
        };
        let lines = lines(text, share * self.width);
        if !lines.is_empty() {
            self.block(&lines, (1.0, self.bottom + 2.0), colour, attributes);
            self.bottom += lines.len() as f64 * LINE_HEIGHT + GAP;
        }
    }

    fn block(&mut self, lines: &[String], (left, top): Coord, colour: Colour, attributes: &str) {
        for (index, line) in lines.iter().enumerate() {
            let middle = top + (index as f64 + 0.5) * LINE_HEIGHT;
            self.text(line, (left, middle), colour, attributes);
        }
    }

    /// It moves aside where it would stick out of the canvas.
    fn centred(&mut self, text: &str, (x, middle): Coord) {
        let half = WIDE_FONT * width(text) / 2.0;
        let x = x.min(self.width - half).max(half);
        self.text(text, (x, middle), INK, r#" text-anchor="middle""#);
    }

    fn text(&mut self, text: &str, (x, middle): Coord, colour: Colour, attributes: &str) {
        let y = middle + 0.35 * FONT_SIZE;
        // Besides control characters, these two are all that XML forbids.
        let text = on_one_line(text)
            .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        self.add(format!(
            r#"<text x="{x:.1}" y="{y:.1}" fill="{colour}"{attributes}>{text}</text>"#
        ));
    }

    fn line(&mut self, pixels: &[Coord], colour: Colour, thickness: f64, dashes: &str) {
        let points = points(pixels);
        self.add(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{thickness}" stroke-dasharray="{dashes}"/>"#
        ));
    }

    fn area(&mut self, pixels: &[Coord], colour: Colour) {
        self.add(format!(
            r#"<polygon points="{}" fill="{colour}"/>"#,
            points(pixels)
        ));
    }

    fn dot(&mut self, (x, y): Coord, style: Style) {
        let Style { colour, marker, .. } = style;
        let fill = style
            .fill
            .map_or("none".to_owned(), |fill| fill.to_string());
        self.add(format!(
            r#"<path transform="translate({x:.1} {y:.1})" d="{marker}" fill="{fill}" stroke="{colour}" stroke-width="1.2"/>"#
        ));
    }

    fn add(&mut self, element: String) {
        self.elements += &element;
        self.elements.push('\n');
    }
}

fn points(pixels: &[Coord]) -> String {
    Vec::from_iter(pixels.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ")
}

fn lines(text: &str, room: f64) -> Vec<String> {
    let text = on_one_line(text);
    let pieces = wrap(&text, room / FONT_SIZE).into_iter();
    pieces.map(|line| line.trim_end().to_owned()).collect()
}

fn name_lines(name: &str, room: f64) -> Vec<String> {
    let mut lines = lines(name, room);
    if lines.len() > MAX_NAME_LINES {
        // The names of a sweep's arms differ at both ends.
        let middle = MAX_NAME_LINES / 2..lines.len() - MAX_NAME_LINES / 2 + 1;
        lines.splice(middle, ["…".to_owned()]);
    }
    lines
}

fn width(text: &str) -> f64 {
    text_width(&on_one_line(text)) * FONT_SIZE
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| width(text)).fold(0.0, f64::max)
}
