mod model;
mod outer;
mod world;

pub use model::*;
pub use outer::*;
pub use world::*;
