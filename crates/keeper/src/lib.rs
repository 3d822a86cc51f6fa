//! Errand's keeper: starts programs and holds their descriptors.
