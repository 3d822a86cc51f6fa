//! These tests drive the real `errand` program, each in a scratch folder with a server of its own.

mod agents;
mod api;
mod approvals;
mod claude;
mod clients;
mod credentials;
mod dashboard;
mod delegation;
mod grants;
mod history;
mod in_place;
mod manual;
mod mcp;
mod mobile;
mod queue;
mod races;
mod roles;
mod sandbox;
mod server;
mod support;
mod tasks;
mod terminals;
mod webhooks;
