//! Errand's terminal emulator: screen, history, status reports, keys and repaints.
