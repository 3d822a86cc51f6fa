//! The methods that are not a task's or a stream's own. The grant's check has passed before any of them runs.

mod approvals;
mod clients;
mod doctor;
mod files;
mod history;
mod records;
mod screens;
mod server;
mod starting;
mod wait;

pub use files::Transfer;
