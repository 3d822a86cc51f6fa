//! The words that every part of Errand shares: the method table, its types and errors, and a blocking client.
//!
//! This crate knows nothing of the server, and starts no async runtime.

mod approval;
mod changes;
mod client;
mod client_grant;
mod confinement;
mod error;
mod event;
mod file;
mod history;
mod home;
mod input;
mod method;
mod offer;
pub mod rpc;
mod sandbox;
mod screen;
mod server;
mod stream;
mod task;
mod terminal;
mod text;
mod time;
pub mod unix;
mod wait;

pub use approval::*;
pub use changes::*;
pub use client::*;
pub use client_grant::*;
pub use confinement::*;
pub use error::*;
pub use event::*;
pub use file::*;
pub use history::*;
pub use home::*;
pub use input::*;
pub use method::*;
pub use offer::*;
pub use sandbox::*;
pub use screen::*;
pub use server::*;
pub use stream::*;
pub use task::*;
pub use terminal::*;
pub use text::*;
pub use time::*;
pub use wait::*;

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

/// Declares types that cross the API. Parameters refuse fields that they do not know.
macro_rules! wire {
    (params: $($item:item)+) => { wire! { $(#[serde(deny_unknown_fields)] $item)+ } };
    ($($item:item)+) => {$(
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $item
    )+};
}
use wire;
