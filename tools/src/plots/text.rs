//! Lays out text as glyph outlines, because `tiny-skia` does not render fonts.

use tiny_skia::{Path, PathBuilder, Transform};
use ttf_parser::{Face, OutlineBuilder};

/// Returns the outline of each visible glyph, with its transform to pixels. `[x, y]` is the start of the baseline.
pub(super) fn lay_out_text(text: &str, [mut x, y]: [f32; 2], font_size_px: f32) -> Vec<(Path, Transform)> {
    let font = Face::parse(epaint_default_fonts::HACK_REGULAR, 0).expect("the embedded font is valid");
    let scale = font_size_px / f32::from(font.units_per_em());
    let mut outlines = Vec::new();
    for glyph in text.chars().map(|character| font.glyph_index(character).unwrap_or_default()) {
        let mut builder = GlyphPathBuilder(PathBuilder::new());
        font.outline_glyph(glyph, &mut builder);
        outlines.extend(builder.0.finish().map(|path| (path, Transform::from_row(scale, 0.0, 0.0, -scale, x, y))));
        x += scale * f32::from(font.glyph_hor_advance(glyph).unwrap_or_default());
    }
    outlines
}

struct GlyphPathBuilder(PathBuilder);

impl OutlineBuilder for GlyphPathBuilder {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
