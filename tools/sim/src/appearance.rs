//! Random body sizes and clothing colours.

use rand::{Rng, RngExt};

use crate::math::Colour;

/// Mostly dark and unsaturated, like real street clothing. Some match the floor.
const TOP_COLOURS: [Colour; 14] = [
    [34, 34, 38],
    [44, 44, 50],
    [40, 52, 88],
    [84, 86, 92],
    [146, 146, 144],
    [226, 224, 218],
    [176, 44, 44],
    [52, 100, 168],
    [66, 96, 62],
    [184, 160, 120],
    [106, 44, 60],
    [214, 178, 62],
    [150, 182, 210],
    [108, 78, 56],
];
const TROUSER_COLOURS: [Colour; 6] =
    [[32, 32, 36], [42, 52, 80], [72, 96, 134], [88, 88, 92], [168, 150, 116], [48, 44, 42]];
const SKIN_COLOURS: [Colour; 4] = [[226, 184, 158], [202, 154, 120], [156, 110, 78], [98, 66, 48]];
const HAIR_COLOURS: [Colour; 5] = [[28, 24, 22], [40, 30, 26], [88, 60, 38], [184, 152, 96], [164, 162, 160]];
const SHOE_COLOURS: [Colour; 3] = [[28, 28, 30], [76, 52, 36], [214, 214, 210]];
/// Top and trouser colours that several people have in common, so that appearance alone cannot identify everyone.
const UNIFORM_COLOURS: (Colour, Colour) = ([40, 52, 88], [32, 32, 36]);
const UNIFORM_PROBABILITY: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PedestrianAppearance {
    pub height_m: f64,
    /// Body width relative to the nominal width.
    pub width_scale: f64,
    pub skin_colour: Colour,
    pub hair_colour: Colour,
    pub top_colour: Colour,
    pub stripe_colour: Option<Colour>,
    /// Visible only from the front, under an open jacket.
    pub shirt_colour: Option<Colour>,
    pub backpack_colour: Option<Colour>,
    pub forearm_colour: Colour,
    pub thigh_colour: Colour,
    pub shin_colour: Colour,
    pub shoe_colour: Colour,
}

impl PedestrianAppearance {
    pub fn generate_random(rng: &mut impl Rng) -> Self {
        let wears_uniform = rng.random_bool(UNIFORM_PROBABILITY);
        let (top, trousers) = if wears_uniform {
            UNIFORM_COLOURS
        } else {
            (sample_colour(&TOP_COLOURS, rng), sample_colour(&TROUSER_COLOURS, rng))
        };
        let skin = sample_colour(&SKIN_COLOURS, rng);
        // For sleeves, shorts and coats only the presence is used, but the colour still advances `rng`.
        let mut sample_optional_item = |probability: f64| {
            (!wears_uniform && rng.random_bool(probability)).then(|| sample_colour(&TOP_COLOURS, rng))
        };
        let [stripes, shirt, backpack, short_sleeves, shorts, coat] =
            [0.15, 0.3, 0.25, 0.3, 0.12, 0.15].map(&mut sample_optional_item);
        Self {
            height_m: 1.5 + 0.23 * (rng.random::<f64>() + rng.random::<f64>()),
            width_scale: rng.random_range(0.9..1.2),
            skin_colour: skin,
            hair_colour: sample_colour(&HAIR_COLOURS, rng),
            top_colour: top,
            stripe_colour: stripes,
            shirt_colour: shirt,
            backpack_colour: backpack,
            forearm_colour: short_sleeves.map_or(top, |_| skin),
            thigh_colour: coat.map_or(trousers, |_| top),
            shin_colour: shorts.map_or(trousers, |_| skin),
            shoe_colour: sample_colour(&SHOE_COLOURS, rng),
        }
    }
}

/// Chooses one of `colours`, and adds up to ±6 to each channel.
fn sample_colour(colours: &[Colour], rng: &mut impl Rng) -> Colour {
    colours[rng.random_range(0..colours.len())].map(|level| level.saturating_add_signed(rng.random_range(-6..=6)))
}
