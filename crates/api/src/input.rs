//! Typing into a terminal, and watching it.

use crate::{Env, Size, Stream, wire};

wire! { params:
    /// Submits a text as one message, or delivers nothing. To a task, it starts a new turn.
    pub struct Submit {
        pub id: String,
        pub text: String,
        /// The owner's environment, for a task that has lost its model's key, as at a reboot.
        #[serde(default)]
        pub env: Env,
    }

    /// Presses keys, such as `x`, `Enter` or `ctrl+c`, in the program's own keyboard mode.
    pub struct Keys {
        pub id: String,
        pub keys: Vec<String>,
    }

    /// Stops a task's turn, or presses Ctrl+C in a terminal.
    pub struct Interrupt {
        pub id: String,
    }

    /// Changes a terminal's size.
    pub struct Resize {
        pub id: String,
        pub size: Size,
    }

    /// Paints a terminal on a stream and takes keys from it, until the viewer leaves.
    pub struct Attach {
        pub id: String,
        pub stream: Stream,
        /// The viewer's size. The terminal takes it, unless the viewer only observes.
        pub size: Size,
        #[serde(default)]
        pub observe: bool,
        /// A line to keep on the viewer's last row.
        pub notice: Option<String>,
    }
}

wire! {
    /// Why a viewer left.
    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Parting {
        Detached,
        /// Another viewer has the keyboard now.
        TakenOver,
        Ended,
    }
}
