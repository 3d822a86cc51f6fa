//! What goes to the program: keys pressed by name, and keys that a viewer types.

mod draft;
mod key;
mod keyboard;
mod scanner;
mod typing;

pub use draft::Draft;
pub use key::Key;
pub use keyboard::Keyboard;
pub use typing::{Typed, Typing};
