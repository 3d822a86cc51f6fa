//! The words that every part of Errand shares: the method table, its types and errors, and a blocking client.
//!
//! This crate knows nothing of the server, and starts no async runtime.

mod changes;
mod error;
mod sandbox;
mod screen;
mod text;

pub use changes::*;
pub use error::*;
pub use sandbox::*;
pub use screen::*;
pub use text::*;

/// Gives a fieldless enum its JSON name as `Display` and `FromStr`.
#[macro_export]
macro_rules! named {
    ($($kind:ty),+) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $kind {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }
    )+};
}
