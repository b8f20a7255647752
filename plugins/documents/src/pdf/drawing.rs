//! What a page draws, in that order. The page is turned so that most of its text is upright, and `y` grows downward.

use std::collections::BTreeMap;

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathSeg, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt, interpret_page,
};
use toolbay_plugin::{Result, ensure};

use super::annotations::text_in;

/// A glyph's own units in one em.
const EM: f64 = 1000.0;
const MOST_GLYPHS: usize = 1_000_000;
/// A page with more is a map or a plot, and is not searched for tables.
const MOST_RULES: usize = 50_000;
/// A filled shape that is no thicker than this, in points, is a rule.
const THICKEST_RULE: f64 = 3.0;

#[derive(Clone)]
pub struct Glyph {
    pub text: String,
    /// Its number in a font of bitmaps, if the font does not say what it is.
    code: Option<u8>,
    /// Where it starts on its baseline.
    pub origin: Point,
    pub width: f64,
    /// The font's size.
    pub size: f64,
    /// The direction of writing.
    pub degrees: i32,
    /// Glyphs that one instruction drew have the same number.
    pub run: usize,
}

#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    /// Level and upright lines, each as a box with no height or no width.
    pub rules: Vec<Rect>,
    pub has_pictures: bool,
    /// Without its spaces.
    pub text_of_annotations: String,
    /// For each marked part that is open: its first glyph, and the text that it stands for if it has one.
    marked: Vec<(usize, Option<String>)>,
}

impl Drawing {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Result<Self> {
        let mut drawing = Self::default();
        drawing.add(page, cache, RenderContent::PAGE);
        let of_page = drawing.glyphs.len();
        drawing.add(page, cache, RenderContent::ANNOTATIONS);
        ensure!(drawing.glyphs.len() < MOST_GLYPHS, "it has more than the limit of {MOST_GLYPHS} letters");
        drawing.read_codes_as_letters();
        drawing.text_of_annotations = drawing.glyphs[of_page..].iter().map(|glyph| glyph.text.trim()).collect();
        if drawing.rules.len() >= MOST_RULES {
            drawing.rules.clear();
        }
        drawing.turn_upright();
        Ok(drawing)
    }

    fn add<'a>(&mut self, page: &Page<'a>, cache: &InterpreterCache<'a>, render_content: RenderContent) {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let settings = InterpreterSettings { render_content, ..InterpreterSettings::default() };
        let mut context = Context::new(page.initial_transform(true).to_kurbo(), area, cache, page.xref(), settings);
        interpret_page(page, &mut context, self);
        self.marked.clear();
    }

    /// TeX's fonts of bitmaps number their letters as Latin-1 does, which shows in that most are then small letters.
    fn read_codes_as_letters(&mut self) {
        let codes = || self.glyphs.iter().filter_map(|glyph| glyph.code);
        if 2 * codes().filter(u8::is_ascii_lowercase).count() <= codes().count() {
            return;
        }
        for glyph in &mut self.glyphs {
            if let Some(code) = glyph.code {
                glyph.text = char::from(code).into();
            }
        }
    }

    fn turn_upright(&mut self) {
        let mut counts = BTreeMap::from([(0, 1)]);
        for glyph in self.glyphs.iter().filter(|glyph| glyph.degrees % 90 == 0) {
            *counts.entry(glyph.degrees).or_insert(0) += 1;
        }
        let usual = counts.into_iter().max_by_key(|(_, count)| *count).map_or(0, |(degrees, _)| degrees);
        let turn = Affine::rotate(-f64::from(usual).to_radians());
        for glyph in &mut self.glyphs {
            glyph.origin = turn * glyph.origin;
            glyph.degrees = (glyph.degrees - usual).rem_euclid(360);
        }
        for rule in &mut self.rules {
            *rule = turn.transform_rect_bbox(*rule);
        }
    }

    fn add_rule(&mut self, shape: Rect) {
        let middle = shape.center();
        if self.rules.len() >= MOST_RULES || !shape.is_finite() {
            return;
        }
        match (shape.width() <= THICKEST_RULE, shape.height() <= THICKEST_RULE) {
            (false, true) => self.rules.push(Rect { y0: middle.y, y1: middle.y, ..shape }),
            (true, false) => self.rules.push(Rect { x0: middle.x, x1: middle.x, ..shape }),
            _ => {}
        }
    }
}

/// The text over a scan is seldom quite level.
fn degrees_of(direction: Vec2) -> i32 {
    let degrees = direction.atan2().to_degrees();
    let nearest_quarter = (degrees / 90.0).round() * 90.0;
    let degrees = if (degrees - nearest_quarter).abs() < 6.0 { nearest_quarter } else { degrees };
    (degrees.round() as i32).rem_euclid(360)
}

/// Letters that are spaced out are still one word. Digits may be several numbers, unless the run has spaces of its own.
fn close_up_spacing(run: &mut [Glyph]) {
    let has_spaces = run.iter().any(|glyph| glyph.text == " ");
    if run.len() < 4 || !(has_spaces || run.iter().all(|glyph| glyph.text.chars().all(char::is_alphabetic))) {
        return;
    }
    let gaps = run.windows(2).map(|pair| pair[0].origin.distance(pair[1].origin) - pair[0].width);
    let spacing = gaps.fold(f64::MAX, f64::min);
    if spacing > 0.0 && spacing < 0.5 * run[0].size {
        run.iter_mut().for_each(|glyph| glyph.width += spacing);
    }
}

impl Device<'_> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        let first = self.glyphs.len();
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        for glyph in run.glyphs().iter().take(MOST_GLYPHS - first) {
            let transform = props.transform * glyph.transform();
            let origin = transform * Point::ZERO;
            let across = transform * Point::new(EM, 0.0) - origin;
            let up = transform * Point::new(0.0, EM) - origin;
            let advance = match &**glyph {
                _ if is_vertical => Some(EM as f32),
                font::Glyph::Outline(outline) => outline.advance_width(),
                font::Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let direction = if is_vertical { -up } else { across };
            let width = direction.length() * advance.map_or(0.5, |advance| f64::from(advance).abs() / EM);
            let text = match glyph.as_unicode() {
                Some(BfString::Char(character)) => character.to_string(),
                Some(BfString::String(text)) => text,
                None => char::REPLACEMENT_CHARACTER.to_string(),
            };
            let is_unnamed_bitmap = matches!(**glyph, font::Glyph::Type3(_)) && glyph.as_unicode().is_none();
            let code = if is_unnamed_bitmap { u8::try_from(glyph.char_code()).ok() } else { None };
            if origin.is_finite() && width.is_finite() && up.is_finite() {
                let size = up.length().max(0.01);
                self.glyphs.push(Glyph { text, code, origin, width, size, degrees: degrees_of(direction), run: first });
            }
        }
        let run = &mut self.glyphs[first..];
        // A font of bitmaps may have any number of units in its em.
        let mean_width = run.iter().map(|glyph| glyph.width).sum::<f64>() / run.len() as f64;
        for glyph in run.iter_mut().filter(|glyph| mean_width > 3.0 * glyph.size) {
            glyph.size = 2.0 * mean_width;
        }
        close_up_spacing(run);
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'_>, mode: &DrawMode) {
        let path = props.transform * path;
        if let DrawMode::Fill(_) = mode {
            for shape in path.subpaths() {
                self.add_rule(shape.bounding_box());
            }
            return;
        }
        for segment in path.segments() {
            if let PathSeg::Line(line) = segment {
                self.add_rule(line.bounding_box());
            }
        }
    }

    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {
        self.has_pictures = true;
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.marked.push((self.glyphs.len(), properties.and_then(|properties| text_in(properties, b"ActualText"))));
    }

    /// Writers give the text of a ligature, or of an Indic syllable, in this way.
    fn end_marked_content(&mut self) {
        let Some((first, Some(text))) = self.marked.pop() else { return };
        let Some(drawn) = self.glyphs.get(first..).filter(|drawn| !drawn.is_empty()) else { return };
        let mut glyph = Glyph { text, code: None, ..drawn[0].clone() };
        let is_beside = |other: &&Glyph| (other.origin.y - glyph.origin.y).abs() < glyph.size;
        if glyph.degrees == 0 {
            let end = drawn.iter().filter(is_beside).map(|other| other.origin.x + other.width).fold(f64::MIN, f64::max);
            glyph.origin.x = drawn.iter().filter(is_beside).map(|other| other.origin.x).fold(f64::MAX, f64::min);
            glyph.width = end - glyph.origin.x;
        } else {
            glyph.width = drawn.iter().map(|other| other.width).sum();
        }
        self.glyphs.truncate(first);
        self.glyphs.push(glyph);
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
