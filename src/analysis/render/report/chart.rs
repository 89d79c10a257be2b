//! Marks on two axes, as an SVG that stands alone: it says what it shows, and needs no style file.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use crate::analysis::render::text_width::{text_width, wrap};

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
/// Each colour comes with a circle and a solid line, then a triangle and long dashes, and then a square and short ones.
pub(super) const STYLES: usize = 3 * PALETTE.len();

/// Its text can still be read when it is shrunk to a phone, or to a paper's column.
const WIDTH: i32 = 480;
const PLOT_HEIGHT: i32 = 290;
const MARGIN: i32 = 8;
const FONT_FAMILY: &str = "Helvetica, Arial, sans-serif";
/// In pixels, which plotters wants multiplied by `PLOTTERS_SCALE`.
const FONT_SIZE: f64 = 14.0;
const NOTE_SIZE: f64 = 12.5;
const PLOTTERS_SCALE: f64 = 1.24;
const LINE_HEIGHT: i32 = 17;
const MAX_LINES: usize = 6;
const X_LABELS_HEIGHT: i32 = 26;
/// The room for a row's marks, under its name.
const MARKS_HEIGHT: i32 = 24;
const SWATCH_WIDTH: i32 = 34;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type DrawResult = Result<(), Box<dyn std::error::Error>>;
pub(super) type Coord = (f64, f64);
type Pixel = (i32, i32);

#[derive(Clone, Copy)]
pub(super) struct Style {
    colour: RGBColor,
    shape: usize,
}

impl Style {
    pub const GREY: Self = Self::plain(130, 130, 130);

    pub fn nth(index: usize) -> Self {
        Self {
            colour: PALETTE[index % PALETTE.len()],
            shape: index % STYLES / PALETTE.len(),
        }
    }

    pub const fn plain(red: u8, green: u8, blue: u8) -> Self {
        Self {
            colour: RGBColor(red, green, blue),
            shape: 0,
        }
    }
}

pub(super) enum Mark {
    Line(Vec<Coord>),
    /// An interval.
    Bar([Coord; 2]),
    /// A thin dashed line.
    Guide([Coord; 2]),
    Dot(Coord),
    Area(Vec<Coord>),
}

pub(super) enum YAxis {
    Scale(Axis),
    /// Row `i` stands at `i`, from the top, with its name above it.
    Rows(Vec<String>),
}

pub(super) struct Chart {
    pub x: Axis,
    pub y: YAxis,
    pub marks: Vec<(Style, Mark)>,
    pub legend: Vec<(Style, String)>,
}

impl Chart {
    /// `title` stands above it, and `note` below.
    pub fn svg(&self, title: &str, note: &str) -> String {
        let mut svg = String::new();
        self.draw(&mut svg, title, note)
            .expect("drawing into a string cannot fail");
        svg
    }

    fn draw(&self, svg: &mut String, title: &str, note: &str) -> DrawResult {
        let room = WIDTH - 2 * MARGIN;
        // Bold letters are wider.
        let title = lines(title, room * 5 / 6, FONT_SIZE);
        let x_title = lines(&self.x.title, room, FONT_SIZE);
        let note = lines(note, room, NOTE_SIZE);
        let (legend, legend_height) = self.legend_entries();
        let plot_height = match &self.y {
            YAxis::Scale(_) => PLOT_HEIGHT,
            YAxis::Rows(names) => names.len() as i32 * row_height(names) + X_LABELS_HEIGHT + MARGIN,
        };
        let plot_top = MARGIN + height(&title);
        let legend_top = plot_top + plot_height + height(&x_title) + MARGIN;
        let note_top = legend_top + legend_height;
        let size = (WIDTH as u32, (note_top + height(&note) + MARGIN) as u32);
        let root = SVGBackend::with_string(svg, size).into_drawing_area();
        root.fill(&WHITE)?;

        write(
            &root,
            &title,
            (MARGIN, MARGIN),
            &font(FONT_SIZE).style(FontStyle::Bold).into(),
        )?;
        self.draw_plot(&root, plot_top, plot_height)?;
        let centred = TextStyle::from(font(FONT_SIZE)).pos(Pos::new(HPos::Center, VPos::Top));
        write(
            &root,
            &x_title,
            (WIDTH / 2, plot_top + plot_height),
            &centred,
        )?;
        for ((style, _), ((left, top), name)) in self.legend.iter().zip(legend) {
            let middle = legend_top + top + LINE_HEIGHT / 2 - 2;
            if self
                .marks
                .iter()
                .any(|(_, mark)| matches!(mark, Mark::Area(_)))
            {
                root.draw(&Rectangle::new(
                    [(left + 8, middle - 6), (left + 28, middle + 6)],
                    style.colour.filled(),
                ))?;
            } else {
                draw_line(&root, *style, vec![(left, middle), (left + 28, middle)])?;
                draw_dot(&root, *style, (left + 14, middle))?;
            }
            write(
                &root,
                &name,
                (left + SWATCH_WIDTH, legend_top + top),
                &font(FONT_SIZE).into(),
            )?;
        }
        write(
            &root,
            &note,
            (MARGIN, note_top),
            &font(NOTE_SIZE).color(&RGBColor(85, 93, 102)),
        )?;
        Ok(root.present()?)
    }

    fn draw_plot(&self, root: &Area<'_>, top: i32, plot_height: i32) -> DrawResult {
        let (y, labels_width) = match &self.y {
            YAxis::Scale(axis) => (
                axis.clone(),
                axis.labels().map(width).max().unwrap_or(0) + 32,
            ),
            YAxis::Rows(names) => {
                let below = f64::from(MARKS_HEIGHT) / 2.0 / f64::from(row_height(names));
                (Axis::bare(names.len() as f64 - 1.0 + below..below - 1.0), 0)
            }
        };
        let area = root.clone().shrink((0, top), (WIDTH, plot_height));
        let mut builder = ChartBuilder::on(&area);
        builder
            .margin_top(MARGIN)
            .margin_left(if labels_width == 0 {
                2 * MARGIN
            } else {
                MARGIN
            })
            .margin_right(24);
        builder
            .x_label_area_size(X_LABELS_HEIGHT)
            .y_label_area_size(labels_width);
        let mut chart = builder.build_cartesian_2d(self.x.clone(), y.clone())?;
        let x_label = |&place: &f64| self.x.label(place);
        let y_label = |&place: &f64| y.label(place);
        let mut mesh = chart.configure_mesh();
        mesh.label_style(font(FONT_SIZE))
            .y_desc(&y.title)
            .x_label_formatter(&x_label)
            .y_label_formatter(&y_label);
        mesh.bold_line_style(RGBColor(232, 232, 232))
            .light_line_style(TRANSPARENT)
            .axis_style(RGBColor(70, 70, 70));
        if labels_width == 0 {
            mesh.disable_y_mesh()
        } else {
            mesh.disable_x_mesh()
        }
        .draw()?;

        let pixel = |place: &Coord| chart.backend_coord(place);
        let pixels = |places: &[Coord]| places.iter().map(pixel).collect::<Vec<_>>();
        for &(style @ Style { colour, .. }, ref mark) in &self.marks {
            match mark {
                Mark::Line(places) => draw_line(root, style, pixels(places))?,
                Mark::Bar(ends) => {
                    root.draw(&PathElement::new(pixels(ends), colour.stroke_width(2)))?
                }
                Mark::Guide(ends) => root.draw(&DashedPathElement::new(
                    pixels(ends),
                    4,
                    4,
                    colour.stroke_width(1),
                ))?,
                Mark::Dot(place) => draw_dot(root, style, pixel(place))?,
                Mark::Area(places) => root.draw(&Polygon::new(pixels(places), colour.filled()))?,
            }
        }
        let YAxis::Rows(names) = &self.y else {
            return Ok(());
        };
        for (row, name) in names.iter().enumerate() {
            let name = row_name(name);
            let (left, middle) = pixel(&(self.x.range.start, row as f64));
            let top = middle - 6 - height(&name);
            write(root, &name, (left, top), &font(FONT_SIZE).into())?;
            // Without a rule between rows, a mark could be taken for the next name's.
            let (right, _) = pixel(&(self.x.range.end, row as f64));
            root.draw(&PathElement::new(
                [(left, top - 5), (right, top - 5)],
                RGBColor(205, 205, 205),
            ))?;
        }
        Ok(())
    }

    /// Each entry's corner and lines, and the height of all.
    fn legend_entries(&self) -> (Vec<(Pixel, Vec<String>)>, i32) {
        let mut entries = Vec::new();
        let mut left = MARGIN;
        let mut top = 0;
        let mut bottom = 0;
        for (_, name) in &self.legend {
            let needed = SWATCH_WIDTH + width(name);
            if left + needed > WIDTH - MARGIN {
                left = MARGIN;
                top = bottom;
            }
            let name = lines(name, WIDTH - 2 * MARGIN - SWATCH_WIDTH, FONT_SIZE);
            bottom = top + height(&name);
            entries.push(((left, top), name));
            left += needed + MARGIN;
        }
        (entries, if bottom == 0 { 0 } else { bottom + MARGIN })
    }
}

fn draw_line(root: &Area<'_>, style: Style, pixels: Vec<Pixel>) -> DrawResult {
    let stroke = style.colour.stroke_width(2);
    match style.shape {
        0 => root.draw(&PathElement::new(pixels, stroke))?,
        1 => root.draw(&DashedPathElement::new(pixels, 8, 4, stroke))?,
        _ => root.draw(&DashedPathElement::new(pixels, 3, 3, stroke))?,
    }
    Ok(())
}

fn draw_dot(root: &Area<'_>, style: Style, centre: Pixel) -> DrawResult {
    let (x, y) = centre;
    let fill = style.colour.filled();
    match style.shape {
        0 => root.draw(&Circle::new(centre, 4, fill))?,
        1 => root.draw(&TriangleMarker::new(centre, 6, fill))?,
        _ => root.draw(&Rectangle::new([(x - 4, y - 4), (x + 4, y + 4)], fill))?,
    }
    Ok(())
}

fn write(root: &Area<'_>, lines: &[String], corner: Pixel, style: &TextStyle<'_>) -> DrawResult {
    for (line, index) in lines.iter().zip(0..) {
        root.draw_text(line, style, (corner.0, corner.1 + index * LINE_HEIGHT))?;
    }
    Ok(())
}

fn font(size: f64) -> FontDesc<'static> {
    (FONT_FAMILY, size * PLOTTERS_SCALE).into_font()
}

fn row_name(name: &str) -> Vec<String> {
    lines(name, WIDTH - 3 * MARGIN, FONT_SIZE)
}

fn row_height(names: &[String]) -> i32 {
    names
        .iter()
        .map(|name| height(&row_name(name)))
        .max()
        .unwrap_or(0)
        + MARKS_HEIGHT
}

fn lines(text: &str, room: i32, size: f64) -> Vec<String> {
    // Besides control characters, these two are all that XML forbids.
    let text =
        crate::base::terminal::on_one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let pieces = wrap(&text, f64::from(room) / size);
    let mut lines: Vec<_> = pieces
        .into_iter()
        .map(|line| line.trim_end().to_owned())
        .collect();
    if lines.len() > MAX_LINES {
        // The names of a sweep's arms differ at both ends.
        lines.splice(
            MAX_LINES / 2..lines.len() - MAX_LINES / 2 + 1,
            ["…".to_owned()],
        );
    }
    lines
}

fn height(lines: &[String]) -> i32 {
    lines.len() as i32 * LINE_HEIGHT
}

fn width(text: &str) -> i32 {
    (text_width(text) * FONT_SIZE).ceil() as i32
}
