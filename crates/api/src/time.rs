//! Instants and durations, as they are written.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::{Error, Inert, Result, wire};

/// The longest wait or limit.
const LONGEST: Duration = Duration::from_hours(10 * 366 * 24);

wire! {
    /// An instant, in RFC 3339.
    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Time(#[schemars(with = "String", extend("format" = "date-time"))] pub Timestamp);
}

impl Time {
    pub fn now() -> Self {
        Self(Timestamp::now())
    }

    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0 + duration.min(LONGEST))
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

pub fn from_seconds(seconds: f64) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(seconds).ok().filter(|duration| *duration <= LONGEST);
    duration.ok_or_else(|| Error::invalid(format!("{seconds} is not a time from 0 seconds to 10 years")))
}

/// Reads a number of seconds, or a time with units such as `10m`, `1h30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let days = text.strip_suffix('d').and_then(|days| days.parse().ok()).map(|days: f64| days * 86400.0);
    let with_units = || text.parse().map(|duration: SignedDuration| duration.as_secs_f64());
    let seconds = days.or(text.parse().ok()).map_or_else(with_units, Ok);
    let unreadable = |_| Error::invalid(format!("`{}` is not a time such as 90, 10m, 1h30m or 7d", Inert::line(text)));
    from_seconds(seconds.map_err(unreadable)?)
}

/// Shows a duration in two units at most, such as `2m14s`.
pub struct Brief(pub Duration);

impl Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            0..10 => write!(f, "{:.1}s", self.0.as_secs_f64()),
            all @ 10..60 => write!(f, "{all}s"),
            all @ 60..3600 => write!(f, "{}m{:02}s", all / 60, all % 60),
            all @ 3600..86400 => write!(f, "{}h{:02}m", all / 3600, all / 60 % 60),
            all => write!(f, "{}d{:02}h", all / 86400, all / 3600 % 24),
        }
    }
}
