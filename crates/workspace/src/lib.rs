//! Errand's workspaces: snapshot, clone, harvest and apply.
