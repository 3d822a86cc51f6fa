//! Byte streams beside the calls, for `exec` and `attach`.

use crate::{Bytes, wire};

wire! { params:
    /// Makes a stream, which one later call on this connection can take.
    pub struct OpenStream {
        pub kind: StreamKind,
    }

    #[derive(Copy)]
    #[serde(rename_all = "kebab-case")]
    pub enum StreamKind {
        /// The descriptor that came with this request. Bytes then bypass the connection.
        Passed,
        /// The caller writes, with `stream.write`.
        Input,
        /// The caller reads, with `stream.read`.
        Output,
        /// The caller does both.
        Duplex,
    }

    /// Waits for the next bytes of a stream.
    pub struct ReadStream {
        pub stream: Stream,
    }

    /// Writes to a stream, and returns when it has taken all the bytes.
    pub struct WriteStream {
        pub stream: Stream,
        #[serde(default)]
        pub data: Bytes,
        /// Close the stream afterwards.
        #[serde(default)]
        pub end: bool,
    }
}

wire! {
    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Stream(pub u32);

    pub struct Chunk {
        pub data: Bytes,
        /// Nothing follows.
        pub end: bool,
    }
}
