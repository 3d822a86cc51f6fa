//! Real sandboxes, on the system's bubblewrap. A barrier's test also does the same thing with no sandbox.

mod barriers;
mod kit;
mod limits;
mod network;
mod routes;
mod start;
mod work;
