mod model;
mod world;

pub use model::*;
pub use world::*;
