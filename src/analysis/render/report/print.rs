//! An SVG as PDF and PNG, at the width of a paper's column.

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use krilla::configure::{ConfigurationBuilder, PdfVersion};
use krilla::geom::Size;
use krilla::page::PageSettings;
use krilla::{Document, SerializeSettings};
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{FontResolver, Node, Options, Tree};

/// ACL's column, the narrowest that is common.
const WIDTH_CM: f32 = 7.7;
const DOTS_PER_INCH: f32 = 600.0;
const CM_PER_INCH: f32 = 2.54;

static BUILT_IN_FONT: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_source(Source::Binary(Arc::new(dejavu::sans_condensed::regular())));
    Arc::new(fonts)
});
/// Slow to list, and so only for letters that the built-in font lacks.
static ALL_FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::clone(&BUILT_IN_FONT);
    fonts.load_system_fonts();
    Arc::new(fonts)
});

pub(super) struct Print(Tree);

impl Print {
    pub fn new(svg: &str) -> Self {
        let print = Self::in_fonts(svg, &BUILT_IN_FONT);
        match print.illegible_lines().is_empty() {
            true => print,
            false => Self::in_fonts(svg, &ALL_FONTS),
        }
    }

    fn in_fonts(svg: &str, fonts: &Arc<Database>) -> Self {
        let options = Options {
            fontdb: fonts.clone(),
            font_resolver: FontResolver {
                select_font: Box::new(|_, _| BUILT_IN_FONT.faces().next().map(|face| face.id)),
                ..FontResolver::default()
            },
            ..Options::default()
        };
        Self(Tree::from_str(svg, &options).expect("a chart is valid SVG"))
    }

    /// Those with a letter that no font has, which is drawn as a box.
    pub fn illegible_lines(&self) -> Vec<String> {
        // Turned text lies in a group, but is never the user's.
        let texts = self
            .0
            .root()
            .children()
            .iter()
            .filter_map(|node| match node {
                Node::Text(text) => Some(text),
                _ => None,
            });
        let illegible = texts.filter(|text| {
            let mut glyphs = text
                .layouted()
                .iter()
                .flat_map(|span| &span.positioned_glyphs);
            glyphs.any(|glyph| glyph.id.0 == 0)
        });
        illegible
            .map(|text| text.chunks().iter().map(|chunk| chunk.text()).collect())
            .collect()
    }

    pub fn height_cm(&self) -> f32 {
        WIDTH_CM * self.0.size().height() / self.0.size().width()
    }

    pub fn write_pdf(&self, file: &mut dyn Write) -> io::Result<()> {
        let [width, height] = [WIDTH_CM, self.height_cm()].map(|cm| cm / CM_PER_INCH * 72.0);
        let size = Size::from_wh(width, height).expect("a chart has an area");
        // pdfLaTeX warns of any later version.
        let configuration = ConfigurationBuilder::new().with_version(PdfVersion::Pdf15);
        let mut document = Document::new_with(SerializeSettings {
            configuration: configuration.finish().expect("no standard is asked for"),
            enable_tagging: false,
            ..SerializeSettings::default()
        });
        let mut page = document.start_page_with(PageSettings::new(size));
        page.surface()
            .draw_svg(&self.0, size, SvgSettings::default());
        page.finish();
        file.write_all(&document.finish().map_err(io::Error::other)?)
    }

    pub fn write_png(&self, file: &mut dyn Write) -> io::Result<()> {
        let dots_per_cm = DOTS_PER_INCH / CM_PER_INCH;
        let [width, height] =
            [WIDTH_CM, self.height_cm()].map(|cm| (cm * dots_per_cm).round() as u32);
        let mut pixmap = Pixmap::new(width, height).expect("a chart has an area");
        pixmap.fill(Color::WHITE);
        let scale = width as f32 / self.0.size().width();
        resvg::render(
            &self.0,
            Transform::from_scale(scale, scale),
            &mut pixmap.as_mut(),
        );

        let mut encoder = png::Encoder::new(file, width, height);
        encoder.set_color(png::ColorType::Rgba);
        // By this, a document gives it the column's width.
        let dots_per_metre = (100.0 * dots_per_cm).round() as u32;
        encoder.set_pixel_dims(Some(png::PixelDimensions {
            xppu: dots_per_metre,
            yppu: dots_per_metre,
            unit: png::Unit::Meter,
        }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixmap.data())?;
        Ok(writer.finish()?)
    }
}
