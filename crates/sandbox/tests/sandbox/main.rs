//! Real sandboxes, on the system's bubblewrap. A barrier's test also does the same thing with no sandbox.

mod kit;
mod routes;
mod start;
